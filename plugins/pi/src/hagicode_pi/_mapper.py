"""What is Pi's own: how a turn ends, and the requests of the bridge."""

import functools
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from hagicode import Allow, Deny, Notice, QuestionRequest, TurnError
from hagicode.plugin import (
    HOST_SERVER,
    Alarm,
    Answer,
    Frame,
    Mapped,
    Request,
    Send,
    StopReason,
    Task,
    Wire,
    as_dict,
    as_int,
    as_str,
    parse_frame,
    text_of,
)
from hagicode_pi._bridge import BridgeState
from hagicode_pi._extension import Entry
from hagicode_pi._options import PiOptions

_RETRY_OVERDUE = "hagicode_retry_overdue"
_RETRY_SECONDS = 1  # Older Pi waits a tenth of that.


class PiMapper(BridgeState):
    ignored = BridgeState.ignored | {
        "entry_appended",
        "session_info_changed",
        "bash_execution_update",
        "summarization_retry_attempt_start",
        "summarization_retry_finished",
    }

    def __init__(self, options: PiOptions) -> None:
        super().__init__(options)
        self.is_command = False  # The prompt of the turn that is running.
        self._sends_settled = False
        self._will_continue = False
        self._probe_id: str | None = None

    # Before 0.80.4 there is no agent_settled, and a command may or may not start a run. Then get_state decides.

    def begin(self, prompt_id: str) -> None:
        super().begin(prompt_id)
        self._probe_id, self._will_continue = None, False

    def _probe(self) -> list[Mapped]:
        if self.prompt_id is None or self.is_stopping:
            return self.settle()
        command = self.command("get_state")
        self._probe_id = command["id"]
        return [Send(command)]

    def accepted(self, id: str, command: str, data: Frame) -> list[Mapped]:
        if id == self.prompt_id:
            self._sends_settled = self._sends_settled or "disposition" in data
            return [] if data.get("disposition") in ("started", "queued") else self._probe()
        if id == self._probe_id and not (data.get("isStreaming") or data.get("isCompacting") or self._will_continue):
            return [] if self._sends_settled and self.is_busy else self.settle()
        return []

    def on_agent_start(self, frame: Frame) -> list[Mapped]:
        self._will_continue, self._probe_id = False, None
        return [Alarm("retry", None), *super().on_agent_start(frame)]

    def on_agent_end(self, frame: Frame) -> list[Mapped]:
        return [] if self._sends_settled else self._probe()

    def on_agent_settled(self, frame: Frame) -> list[Mapped]:
        self._sends_settled = True
        if frame.get("aborted") is True:
            self.was_aborted, self.failure = True, None
        return self.settle() if self.has_begun else []

    def on_auto_retry_start(self, frame: Frame) -> list[Mapped]:
        self._will_continue = True
        return super().on_auto_retry_start(frame)

    def on_summarization_retry_scheduled(self, frame: Frame) -> list[Mapped]:
        return super().on_auto_retry_start(frame)

    def on_auto_retry_end(self, frame: Frame) -> list[Mapped]:
        was_waiting, self._will_continue = self._will_continue, False
        return self._probe() if was_waiting and not self._sends_settled else []

    def on_compaction_end(self, frame: Frame) -> list[Mapped]:
        items = super().on_compaction_end(frame)
        if self._sends_settled or not self.has_begun:
            return items
        self._will_continue = frame.get("willRetry") is True
        overdue = Alarm("retry", _RETRY_SECONDS if self._will_continue else None, {"type": _RETRY_OVERDUE})
        return [*items, overdue, *self._probe()]

    def on_hagicode_retry_overdue(self, frame: Frame) -> list[Mapped]:
        """0.73.1 announces a retry even after a whole reply, and then drops it without a frame."""
        return self.on_auto_retry_end(frame)

    def on_queue_update(self, frame: Frame) -> list[Mapped]:
        self.has_queued = bool(frame.get("steering") or frame.get("followUp"))
        return []

    # The stop reason.

    def end(self, *, retire: bool = False) -> list[Mapped]:
        is_dropped = not (self.has_begun or self.is_command or self.failure)
        if is_dropped and self.replies.stop_reason == "end":
            self.replies.stop_reason = "blocked"
        return super().end(retire=retire)

    def stop_reason_of(self, reply: Frame) -> StopReason | None:
        """0.73.1 says "stop" for any stream that just ends. On most APIs, only a whole one brings its usage."""
        reason = super().stop_reason_of(reply)
        if self._sends_settled or reason != "end" or not text_of(reply.get("content")).strip():
            return reason
        has_usage = as_int(as_dict(reply.get("usage")).get("output"))
        return reason if has_usage and not as_str(reply.get("api")).startswith("google") else None

    # The bridge.

    def dialog(self, id: str, frame: Frame) -> list[Mapped]:
        if frame.get("title") != self.mark:
            callback = self._callback(frame)
            return [self.respond_later(id, callback)] if callback else super().dialog(id, frame)
        request = as_dict(parse_frame(as_str(frame.get("placeholder"))))
        match request.get("kind"):
            case "permission":
                paths = [as_dict(request.get("input")).get("path")]
                return self.permission_request(id, request, paths, _mcp_server(as_str(request.get("toolName"))))
            case "question" if questions := self.read_questions(request.get("questions"), "multiSelect"):
                return [QuestionRequest(id, questions)]
            case "entry" if work := self._work(request):
                return [self.respond_later(id, work)]
        return super().dialog(id, frame)

    def note(self, note: Frame) -> list[Mapped]:
        match note.get("kind"):
            case "session" if self.greeting is None:
                self.greeting = note
            case "session":
                return self.enter_session(as_str(note.get("id")), resumed=note.get("reason") != "new")
            case "result" if as_str(note.get("id")) in self.results:
                self.results[note["id"]] = note
            case "entry" if work := self._work(note):
                return [Task(work)]
        return []

    def display(self, frame: Frame) -> list[Mapped]:
        callback = self._callback(frame)
        return [Task(callback)] if callback else super().display(frame)

    def _callback(self, frame: Frame) -> Callable[[Wire], Awaitable[Frame]] | None:
        found = (entry for entry in self.entries if entry.kind == "ui" and entry.name == frame.get("method"))
        entry = next(found, None)
        return functools.partial(self.run, entry, frame, "") if entry else None

    def _work(self, request: Frame) -> Callable[[Wire], Awaitable[Frame]] | None:
        index = as_int(request.get("index"))
        if index is None or not 0 <= index < len(self.entries):
            return None
        return functools.partial(self.run, self.entries[index], request.get("data"), as_str(request.get("toolCallId")))

    async def run(self, entry: Entry, data: Any, tool_call_id: str, wire: Wire) -> Frame:
        """Runs a Python function, and gives the fields that answer its dialog."""
        from hagicode_pi._sdk.handlers import run_entry  # noqa: PLC0415

        is_input = (entry.kind, entry.name) == ("event", "input")
        if (fields := await run_entry(entry, data, tool_call_id, wire, self)) is not None:
            if is_input and not self.has_begun and _is_handled(fields):
                self.replies.stop_reason = None  # The caller's own function took the prompt, which is no failure.
            return fields
        message = f"The Python function for the {entry.kind} {entry.name} failed; the hagicode log has the exception"
        wire.emit(Notice("warning", message))
        if is_input:  # Pi drops the prompt, which must not pass for success.
            self.failure = TurnError("protocol", message)
        return {"cancelled": True}

    def answer(self, request: Request, answer: Answer) -> list[Frame]:
        reply: object
        match answer:
            case Allow():
                reply = {"allow": True, "input": answer.input}
            case Deny():
                reply = {"allow": False, "reason": answer.message}
            case None:
                return self.respond(request.id, cancelled=True)
            case _:
                reply = {text: ", ".join(values) for text, values in answer.items()}
        return self.respond(request.id, value=json.dumps(reply))


def _is_handled(fields: Frame) -> bool:
    return as_dict(json.loads(fields["value"])["result"]).get("action") == "handled"


def _mcp_server(tool: str) -> str | None:
    found = re.match(r"mcp__(.+?)__", tool)
    return found[1] if found and found[1] != HOST_SERVER else None  # Our own tools never ask, so that is a stranger.
