"""Answers the requests of the bridge, and other extensions' dialogs."""

import functools
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from hagicode import Allow, Deny, Notice, QuestionRequest, TurnError
from hagicode.plugin import (
    Answer,
    Frame,
    Mapped,
    Request,
    Task,
    Wire,
    as_dict,
    as_int,
    as_str,
    parse_frame,
)
from hagicode_pi._calls import PiCalls
from hagicode_pi._extension import Entry
from hagicode_pi._options import PiOptions


class _Scopes(dict[str, anyio.CancelScope]):
    def __deepcopy__(self, memo: object) -> "_Scopes":
        return _Scopes()  # A copy of the state runs nothing.


class PiMapper(PiCalls):
    ignored = PiCalls.ignored | {
        "entry_appended",
        "session_info_changed",
        "bash_execution_update",
        "summarization_retry_attempt_start",
        "summarization_retry_finished",
    }

    def __init__(self, options: PiOptions) -> None:
        super().__init__(options)
        self._running_tools = _Scopes()

    def dialog(self, id: str, frame: Frame) -> list[Mapped]:
        if frame.get("title") != self.mark:
            callback = self._callback(frame)
            return [self.respond_later(id, callback)] if callback else super().dialog(id, frame)
        request = as_dict(parse_frame(as_str(frame.get("placeholder"))))
        match request.get("kind"):
            case "permission":
                return self.gate(id, request)
            case "question" if questions := self.read_questions(request.get("questions"), "multiSelect"):
                return [QuestionRequest(id, questions)]
            case "entry" if work := self._work(request):
                return [self.respond_later(id, work)]
        return super().dialog(id, frame)

    def note(self, note: Frame) -> list[Mapped]:
        match note.get("kind"):
            case "session":
                self.cwd, self.home = as_str(note.get("cwd")) or self.cwd, as_str(note.get("home")) or self.home
                if self.greeting is None:
                    self.greeting = note
                    return []
                if note.get("reason") != "reload":
                    self.queue = {}  # It stays behind with its session, and no update says so.
                return self.enter_session(as_str(note.get("id")), resumed=note.get("reason") != "new")
            case "result" if as_str(note.get("id")) in self.results:
                self.results[note["id"]] = note
            case "entry" if work := self._work(note):
                return [Task(work)]
        return []

    def stderr(self, line: str) -> list[Mapped]:
        found = re.search(r"Could not restore model [^\x1b]+", line)
        return [Notice("warning", found[0])] if found else []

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
        run = self._run_tool if self.entries[index].kind == "tool" else self.run
        return functools.partial(run, self.entries[index], request.get("data"), as_str(request.get("toolCallId")))

    async def _run_tool(self, entry: Entry, data: Any, tool_call_id: str, wire: Wire) -> Frame:
        with anyio.CancelScope() as self._running_tools[tool_call_id]:
            return await self.run(entry, data, tool_call_id, wire)
        return {"cancelled": True}

    def on_tool_execution_end(self, frame: Frame) -> list[Mapped]:
        """After an abort that was not the turn's own stop, nothing else would end the Python function."""
        if scope := self._running_tools.pop(as_str(frame.get("toolCallId")), None):
            scope.cancel()
        return super().on_tool_execution_end(frame)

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
        if isinstance(answer, Allow | Deny):
            return self.give_leave(request.id, answer)
        if answer is None:
            return self.respond(request.id, cancelled=True)
        reply = {text: ", ".join(values) for text, values in answer.items()}
        return self.respond(request.id, value=json.dumps(reply))


def _is_handled(fields: Frame) -> bool:
    return as_dict(json.loads(fields["value"])["result"]).get("action") == "handled"
