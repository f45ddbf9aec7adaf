"""What is OMP's own: notices, approvals, questions, host tools and large frames."""

import binascii
from collections.abc import Sequence
from typing import cast

from hagicode import Allow, Deny, Notice, Question, QuestionRequest, TextDelta, TurnError, Unrecognized
from hagicode.plugin import (
    Alarm,
    Answer,
    End,
    Frame,
    HostTool,
    Mapped,
    Request,
    Send,
    Task,
    Wire,
    Withdraw,
    as_dict,
    as_int,
    as_list,
    as_str,
    parse_frame,
)
from hagicode_omp._calls import OmpCalls
from hagicode_omp._options import OmpOptions
from hagicode_omp._questions import Step, dialog_steps, is_question, structured_answers, value_for
from hagicode_pi import RpcMapper

_APPROVAL = "Allow tool: "
_REPLY_WAIT_SECONDS = 2.0  # Bounded, because some endpoints run a tool in mid-reply.
_MAX_CHUNKS = 256  # Of 256 KiB each, which is OMP's own limit.


class OmpMapper(OmpCalls):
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
        "ttsr_triggered",
    }

    def __init__(self, options: OmpOptions) -> None:
        super().__init__(options)
        self.has_gate = False
        self._approvals: list[Frame] = []
        self._asked: set[str] = set()
        self._steps: list[Step] = []
        self._chunks: list[bytes] = []
        self._early: list[str] = []

    def end(self, *, retire: bool = False) -> list[Mapped]:
        self._approvals, self._asked, self._steps = [], set(), []
        early, self._early = self._early, []
        cancels = [Send(answer) for id in early for answer in self.respond(id, cancelled=True)]
        return [*cancels, *super().end(retire=retire)]

    # Notices and large frames.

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
        match note.get("kind"):
            case "approval":
                self._approvals.append(note)
            case "jobs":
                self._compacted_beside_jobs = True
            case "result":
                return self.on_tool_execution_end(note)
            case "usage":
                return RpcMapper.on_message_end(self, {"message": {"usage": note.get("usage")}})
            case "started":
                return self._started(note)
        return []

    def _started(self, note: Frame) -> list[Mapped]:
        self.cwd, self.home = as_str(note.get("cwd")) or self.cwd, as_str(note.get("home")) or self.home
        self.has_gate = note.get("hasGate") is not False
        warnings = (
            [] if self.cwd == str(self.options.workdir) else [f"OMP works in the session's own folder, {self.cwd}."]
        )
        if not self.has_gate and self.options.must_ask:
            warnings.append("This version of OMP cannot be made to ask about reads, the web or a subagent's calls.")
        return [Notice("warning", warning) for warning in warnings]

    def dialog(self, id: str, frame: Frame) -> list[Mapped]:
        """A call's dialog may overtake the end of its reply, which has the questions, and the usage for a budget."""
        if self.prompt_id is None or not self._lacks_its_call(frame):
            return self._open(id, frame)
        self._early.append(id)
        return [Alarm(f"dialog {id}", _REPLY_WAIT_SECONDS, {"type": "hagicode_overdue", "id": id})]

    def _lacks_its_call(self, dialog: Frame) -> bool:
        if dialog.get("title") == self.mark:
            call = _held_call(dialog)
            return not call.get("parentToolCallId") and as_str(call.get("toolCallId")) not in self.calls
        has_call = any(call.name == "ask" for call in self.calls.values())
        return is_question(dialog) and not has_call

    def on_message_end(self, frame: Frame) -> list[Mapped]:
        items = super().on_message_end(frame)
        return items + self._release([id for id in self._early if not self._lacks_its_call(self.dialogs.get(id, {}))])

    def on_hagicode_overdue(self, frame: Frame) -> list[Mapped]:
        return self._release([id for id in self._early if id == frame.get("id")])

    def _release(self, ids: list[str]) -> list[Mapped]:
        self._early = [id for id in self._early if id not in ids]
        return [item for id in ids if id in self.dialogs for item in self._open(id, self.dialogs[id])]

    def _open(self, id: str, frame: Frame) -> list[Mapped]:
        title = as_str(frame.get("title"))
        if title == self.mark:
            return self.gate(id, _held_call(frame))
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
        return self.request_for(id, {**call, "details": details})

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
        if dialog.get("title") == self.mark:
            return self.give_leave(request.id, answer if isinstance(answer, Allow | Deny) else Deny())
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


def _held_call(dialog: Frame) -> Frame:
    return as_dict(parse_frame(as_str(dialog.get("placeholder"))))
