"""What is OMP's own: how a turn ends, approvals, questions, host tools and large frames."""

import binascii
import re
from collections.abc import Sequence
from typing import Any, cast

from hagicode import Allow, Notice, Question, QuestionRequest, TextDelta, TurnError, Unrecognized
from hagicode.plugin import (
    HOST_SERVER,
    Answer,
    End,
    Frame,
    HostTool,
    Mapped,
    Request,
    Send,
    StopReason,
    Task,
    Wire,
    Withdraw,
    as_dict,
    as_int,
    as_list,
    as_str,
    kind_of_status,
    parse_frame,
)
from hagicode_omp._edits import edited_files
from hagicode_omp._helper import mcp_prefix
from hagicode_omp._options import OmpOptions
from hagicode_omp._questions import Step, dialog_steps, is_question, structured_answers, value_for
from hagicode_omp._work import Jobs, job_ids, plan_in
from hagicode_pi import RpcMapper

_APPROVAL = "Allow tool: "
_DEVICE = re.compile(r"xd://([\w.-]*)", re.IGNORECASE)  # Writing to one runs the tool of that name.
_MAX_CHUNKS = 256  # Of 256 KiB each, which is OMP's own limit.
_CONTENT_BLOCKED, _ACCOUNT_POLICY, _CONTEXT_OVERFLOW = 0x8000, 0x4000, 0x80_0000  # Bits of a reply's errorId.


class OmpMapper(RpcMapper):
    options: OmpOptions
    tool_kinds = {  # noqa: RUF012
        **RpcMapper.tool_kinds,
        **dict.fromkeys(("glob", "ast_grep", "web_search"), "search"),
        **dict.fromkeys(("eval", "task"), "execute"),
        "ast_edit": "edit",
    }
    ignored = RpcMapper.ignored | {
        "ready",
        "available_commands_update",
        "advisor_cost_changed",
        "advisor_yielded",
        "config_update",
        "config_warnings_changed",
        "goal_updated",
        "host_tool_cancel",
        "irc_message",
        "model_changed",
        "retry_fallback_succeeded",
        "session_info_update",
        "todo_auto_clear",
        "tool_stream_update",
        "ttsr_triggered",
    }

    def __init__(self, options: OmpOptions) -> None:
        super().__init__(options)
        self.sends_settled = False
        self._jobs = Jobs()
        self._will_wake = False
        self._compacted_beside_jobs = False
        self._has_result = False
        self._has_declined = False
        self._approvals: list[Frame] = []
        self._asked: set[str] = set()
        self._steps: list[Step] = []
        self._chunks: list[bytes] = []

    # The end of a turn: agent_end in 18.2.3; prompt_result and then session_settled from 18.3.1.

    def begin(self, prompt_id: str) -> None:
        super().begin(prompt_id)
        self._will_wake = self._compacted_beside_jobs = self._has_result = self._has_declined = False

    def accepted(self, id: str, command: str, data: Frame) -> list[Mapped]:
        self.has_queued = self.has_queued or command == "steer"
        return self.settle() if id == self.prompt_id and data.get("agentInvoked") is False else []

    def on_agent_end(self, frame: Frame) -> list[Mapped]:
        awaits_jobs = self._compacted_beside_jobs and self._jobs.are_running and self.replies.has_answer
        self._will_wake = frame.get("isTerminal") is False or awaits_jobs
        return [] if self._will_wake or self.sends_settled or not self.has_begun else self.settle()

    def on_prompt_result(self, frame: Frame) -> list[Mapped]:
        if self.prompt_id is None or frame.get("id") != self.prompt_id:
            return []
        self._has_result = True
        if frame.get("status") == "error":
            error = as_dict(frame.get("error"))
            message = as_str(error.get("message")) or "The model's call failed"
            self.failure = TurnError(kind_of_status(as_int(error.get("httpStatus"))), message)
        self.was_aborted = frame.get("status") == "aborted"
        self._will_wake = frame.get("sessionSettled") is False
        return [] if self._will_wake else self.settle()

    def on_session_settled(self, frame: Frame) -> list[Mapped]:
        if self.prompt_id is not None and not self._has_result:
            return []  # The previous turn's.
        self._will_wake = False
        return self.settle()

    def end(self, *, retire: bool = False) -> list[Mapped]:
        if self._is_out_of_time:  # The limit counts from the start of the process, so that one is of no more use.
            self.failure, retire = TurnError("timeout", "OMP stopped the run at its --max-time"), True
        if self.was_aborted and not (self.is_stopping or self._has_declined or self.failure):
            self.failure = TurnError("model", "OMP aborted the run")
        self.was_aborted = self.has_queued = False
        # An abort leaves background jobs running, and they would wake the agent. Only the process's end stops them.
        is_cut_short = self.is_stopping or self.failure is not None or self.replies.stop_reason == "token_limit"
        abandons_jobs = is_cut_short and (self._will_wake or self._jobs.are_running)
        snapshot = self._jobs.finish("stopped" if is_cut_short else "completed")
        self._jobs, self._approvals, self._asked, self._steps = Jobs(), [], set(), []
        return [*snapshot, *super().end(retire=retire or abandons_jobs)]

    @property
    def _is_out_of_time(self) -> bool:
        """OMP gives no sign of it, but a run with nothing wrong ends only at a reply that calls no tool."""
        has_limit = any(argument.partition("=")[0] == "--max-time" for argument in self.options.extra_args)
        is_unanswered = self.has_begun and self.replies.last.get("stopReason") in (None, "toolUse")
        return has_limit and is_unanswered and not (self.is_stopping or self.failure)

    # Which replies are the answer.

    def prompted(self, message: Frame) -> None:
        kind = message.get("customType")
        is_callers = message.get("attribution", "user" if kind is None else None) == "user"
        if is_callers or (kind == "async-result" and self._jobs.started_one_in(message)):
            self.replies.turn_to("answer")
        elif self.replies.has_answer and kind in (None, "async-result", "launch-completion"):  # None: an MCP update.
            self.replies.turn_to("other work")
        elif self.replies.has_answer and kind == "lsp-late-diagnostic":
            self.replies.turn_to("reminder")

    def on_todo_reminder(self, frame: Frame) -> list[Mapped]:
        if self.replies.has_answer and self.replies.purpose == "answer":
            self.replies.turn_to("reminder")
        return [Notice("retry", "OMP reminds the model of the open steps in its plan.")]

    def on_tool_execution_start(self, frame: Frame) -> list[Mapped]:
        if self.replies.purpose == "reminder" and frame.get("toolName") != "todo":
            self.replies.turn_to("answer")  # More work makes the answer so far out of date.
        return super().on_tool_execution_start(frame)

    def stop_reason_of(self, reply: Frame) -> StopReason | None:
        flags = (as_int(reply.get("errorId")) or 0) if reply.get("stopReason") == "error" else 0
        if flags & _CONTENT_BLOCKED and not flags & _ACCOUNT_POLICY:
            return "refusal"
        return "context_limit" if flags & _CONTEXT_OVERFLOW else super().stop_reason_of(reply)

    # Messages and notices.

    def on_message_end(self, frame: Frame) -> list[Mapped]:
        message = as_dict(frame.get("message"))
        self._compacted_beside_jobs = False
        if message.get("customType") == "async-result":
            return self._jobs.finish("completed", job_ids(message))
        if message.get("stopReason") == "length":  # OMP never has the model go on from one.
            self.replies.void_last()
        return super().on_message_end(frame)

    def on_auto_retry_end(self, frame: Frame) -> list[Mapped]:
        """Only this frame says that OMP gave up on a model whose replies are empty."""
        problem = as_str(frame.get("finalError"))
        return [Notice("warning", problem)] if problem and not self.failure else []

    def on_tool_execution_end(self, frame: Frame) -> list[Mapped]:
        if (call := self.calls.get(as_str(frame.get("toolCallId")))) is None:
            return []
        details = as_dict(as_dict(frame.get("result")).get("details"))
        plan = plan_in(details) if call.name == "todo" else []
        return [*super().on_tool_execution_end(frame), *plan, *self._jobs.start(details, call.input)]

    on_auto_compaction_start = RpcMapper.on_compaction_start
    on_auto_compaction_end = RpcMapper.on_compaction_end

    def on_command_output(self, frame: Frame) -> list[Mapped]:
        return [TextDelta(text)] if (text := as_str(frame.get("text"))) else []

    def on_notice(self, frame: Frame) -> list[Mapped]:
        return [] if frame.get("level") == "info" else [Notice("warning", as_str(frame.get("message")))]

    def on_retry_fallback_applied(self, frame: Frame) -> list[Mapped]:
        return [Notice("retry", f"OMP falls back to the model {as_str(frame.get('to'))}.")]

    def on_rpc_frame_error(self, frame: Frame) -> list[Mapped]:
        return [End(TurnError("protocol", f"OMP dropped a frame: {as_str(frame.get('error'))}"), retire=True)]

    def on_rpc_chunk(self, frame: Frame) -> Sequence[Mapped]:
        """A frame of more than 1 MiB comes in pieces."""
        if frame.get("index") == 0:
            self._chunks = []
        try:
            self._chunks.append(binascii.a2b_base64(as_str(frame.get("data"))))
        except ValueError:
            return self.on_rpc_frame_error({"error": "a chunk is not base64"})
        if len(self._chunks) < min(as_int(frame.get("count")) or 0, _MAX_CHUNKS):
            return []
        whole, self._chunks = parse_frame(b"".join(self._chunks).decode(errors="replace")), []
        return self.map(whole) if isinstance(whole, dict) else self.on_rpc_frame_error({"error": "a chunk is missing"})

    # Host tools.

    def _host_tool(self, name: object) -> HostTool | None:
        return next((tool for tool in cast(Sequence[HostTool], self.options.tools) if tool.name == name), None)

    def on_host_tool_call(self, frame: Frame) -> list[Mapped]:
        tool = self._host_tool(frame.get("toolName"))

        async def run(wire: Wire) -> None:
            output, is_error = await tool.call(as_dict(frame.get("arguments"))) if tool else ("No such tool.", True)
            result = {"content": [{"type": "text", "text": output}]}
            wire.send({"type": "host_tool_result", "id": frame.get("id"), "result": result, "isError": is_error})

        return [Task(run)]

    # Approvals and questions.

    def on_extension_ui_request(self, frame: Frame) -> list[Mapped]:
        id = as_str(frame.get("id"))
        if frame.get("method") == "cancel":
            target = as_str(frame.get("targetId"))
            self.dialogs.pop(target, None)
            return [Withdraw(target)]
        if frame.get("method") == "ask":
            self.dialogs[id] = frame
            questions = self.read_questions(frame.get("questions"), "multi")
            return [QuestionRequest(id, questions)] if questions else [Unrecognized(frame), *super().dialog(id, frame)]
        return super().on_extension_ui_request(frame)

    def note(self, note: Frame) -> list[Mapped]:
        if note.get("kind") == "approval":
            self._approvals.append(note)
        elif note.get("kind") == "jobs":
            self._compacted_beside_jobs = True
        elif note.get("kind") == "started" and note.get("cwd") != str(self.options.workdir):
            return [Notice("warning", f"OMP works in the session's own folder, {as_str(note.get('cwd'))}.")]
        return []

    def dialog(self, id: str, frame: Frame) -> list[Mapped]:
        title = as_str(frame.get("title"))
        if title.startswith(_APPROVAL) and frame.get("options") == ["Approve", "Deny"]:
            return self._approval(id, title)
        if answers := self._take_step(id):
            return [*map(Send, answers)]
        if is_question(frame):
            return [QuestionRequest(id, self._questions_behind(frame))]
        return super().dialog(id, frame)

    def _approval(self, id: str, title: str) -> list[Mapped]:
        name, *details = title.removeprefix(_APPROVAL).split("\n")
        call = next((note for note in self._approvals if note.get("toolName") == name), None)
        if call is None:
            call = {"toolName": name, "input": {"details": "\n".join(details)}}
        else:
            self._approvals.remove(call)
        paths: list[Any] = [as_dict(call.get("input")).get("path")] if name == "write" else []
        if paths and (device := _DEVICE.fullmatch(as_str(paths[0]))):
            name = device[1] or "xd"
            call, paths = {**call, "toolName": name}, []
        elif name == "edit":
            paths = edited_files(as_dict(call.get("input")), details, as_str(call.get("cwd")))
        return self.permission_request(id, call, paths, self._server_of(name))

    def _server_of(self, tool: str) -> str | None:
        if self._host_tool(tool):
            return HOST_SERVER
        servers = [name for name in self.options.mcp_servers if tool.startswith(mcp_prefix(name))]
        return max((name for name in servers if name != HOST_SERVER), key=len, default=None)

    def _questions_behind(self, dialog: Frame) -> tuple[Question, ...]:
        """The dialog shows only the first question, and without its header; the call of `ask` has them all."""
        for call in self.calls.values():
            questions = self.read_questions(call.input.get("questions"), "multi")
            if call.name == "ask" and call.id not in self._asked and questions:
                self._asked.add(call.id)
                return questions
        options = [{"label": label} for label in as_list(dialog.get("options"))[:-1]]
        return self.read_questions([{"question": dialog.get("title"), "options": options}], "multi")

    def _take_step(self, id: str) -> list[Frame]:
        if not self._steps or (value := value_for(self._steps[0], self.dialogs[id])) is None:
            return []
        del self._steps[0]
        return self.respond(id, value=value)

    def answer(self, request: Request, answer: Answer) -> list[Frame]:
        if (dialog := self.dialogs.get(request.id)) is None:
            return []
        if not isinstance(request, QuestionRequest):
            return self.respond(request.id, value="Approve" if isinstance(answer, Allow) else "Deny")
        answers = answer if isinstance(answer, dict) else {}
        if dialog.get("method") != "ask":
            self._steps = dialog_steps(request.questions, answers)
            return self._take_step(request.id) or self.respond(request.id, cancelled=True)
        if answers:
            return self.respond(request.id, answers=structured_answers(dialog, answers))
        self._has_declined = True
        return self.respond(request.id, cancelled=True)
