"""OpenCode's events: `{type, properties}` in 1.x and `{type, data}` in 2.x. One stream mixes several sessions."""

from collections.abc import Mapping
from typing import Any

import attrs

from hagicode_observe._adapters.payloads import text
from hagicode_observe._states import Reading, Reason, State

_ASKED: dict[str, Reason] = {"permission.asked": "permission", "question.asked": "question", "form.created": "question"}
_ANSWERED = ("permission.replied", "question.replied", "question.rejected", "form.replied", "form.cancelled")


@attrs.define
class _Session:
    is_subagent: bool = False
    is_busy: bool = False
    reason: Reason | None = None
    problem: str | None = None
    message_id: object = None
    parts: dict[str, str] = attrs.Factory(dict)
    requests: dict[str, Reason] = attrs.Factory(dict)

    def begin(self) -> None:
        if not self.is_busy:
            self.is_busy, self.reason, self.problem, self.parts = True, None, None, {}

    def say(self, message_id: object, part_id: object, words: str) -> None:
        if message_id != self.message_id:
            self.message_id, self.parts = message_id, {}
        self.parts[str(part_id)] = words
        if self.is_busy:
            self.reason = None  # The model went on after a refusal.


class Sessions:
    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}

    def read(self, event: Mapping[str, Any]) -> Reading | None:
        kind, body = str(event.get("type")), event.get("properties", event.get("data", {}))
        if not isinstance(body, dict):
            return None
        if isinstance(body.get("form"), dict):
            body = body["form"]
        session = self._sessions.setdefault(str(body.get("sessionID")), _Session())
        if kind in _ASKED:
            session.requests[str(body.get("id"))] = _ASKED[kind]
            return self._at_work()
        if kind in _ANSWERED:
            session.requests.pop(str(body.get("requestID", body.get("id"))), None)
            if body.get("reply") == "reject" or kind == "question.rejected":
                session.reason = "interrupted"
            return self._at_work()
        match kind, body:
            case "hagicode.loaded", _ if not any(other.is_busy for other in self._sessions.values()):
                return Reading(State.READY)
            case "session.created", ({"parentID": str()} | {"info": {"parentID": str()}}):
                session.is_subagent = True
            case ("session.execution.started", _) | ("session.status", {"status": {"type": "busy" | "retry"}}):
                session.begin()
                return self._at_work()
            case "session.text.ended", {"text": str(words)}:
                session.say(body.get("assistantMessageID"), body.get("ordinal"), words)
            case "message.part.updated", {"part": {"type": "text", "text": str(words), "time": {"end": _}} as part}:
                session.say(part.get("messageID"), part.get("id"), words)
            case "session.error", {"error": {"name": "ContextOverflowError"}}:
                session.reason = "turn_failed"  # Unless compacting helps, and the model goes on.
            case ("session.execution.interrupted", _) | ("session.error", {"error": {"name": "MessageAbortedError"}}):
                session.reason = "interrupted"
                return self._end(session)
            case "session.execution.failed" | "session.error", _:
                session.reason, session.problem = "turn_failed", _problem(body)
                return self._end(session)
            case "session.execution.succeeded", _:
                session.reason = None
                return self._end(session)
            case "session.idle", _:
                return self._end(session)
        return None

    def _at_work(self) -> Reading:
        reasons = [reason for session in self._sessions.values() for reason in session.requests.values()]
        return Reading(State.WAITING_FOR_USER, reasons[0]) if reasons else Reading(State.RUNNING)

    def _end(self, session: _Session) -> Reading | None:
        session.is_busy = False
        session.requests.clear()
        if session.is_subagent:
            return None  # Its parent goes on with the result.
        if any(other.is_busy and not (other.is_subagent and session.reason) for other in self._sessions.values()):
            return self._at_work()
        answer = None if session.reason else "\n\n".join(session.parts.values()).strip() or None
        return Reading(State.TURN_COMPLETE_WAITING, session.reason, message=session.problem, answer=answer)


def _problem(body: Mapping[str, Any]) -> str | None:
    match body:
        case {"error": {"message": message} | {"data": {"message": message}}}:
            return text(message)
    return None
