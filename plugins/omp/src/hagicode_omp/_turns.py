"""When a turn on OMP is over, and which of its replies are the answer."""

from hagicode import Notice, TurnError
from hagicode.plugin import Frame, Mapped, StopReason, as_dict, as_int, as_str, kind_of_status
from hagicode_omp._options import OmpOptions
from hagicode_omp._work import Jobs, job_ids, plan_in
from hagicode_pi import RpcMapper

_CONTENT_BLOCKED, _ACCOUNT_POLICY, _CONTEXT_OVERFLOW = 0x8000, 0x4000, 0x80_0000  # Bits of a reply's errorId.


class OmpTurns(RpcMapper):
    options: OmpOptions

    def __init__(self, options: OmpOptions) -> None:
        super().__init__(options)
        self.sends_settled = False
        self._jobs = Jobs()
        self._will_wake = False
        self._compacted_beside_jobs = False
        self._has_result = False
        self._has_declined = False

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
        self._jobs = Jobs()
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

    # Replies and jobs.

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
