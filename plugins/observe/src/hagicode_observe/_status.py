"""OSC 7501, with which a program tells its terminal what it is doing: `7501;state=blocked:kind=question`."""

import base64
import contextlib

from hagicode_observe._states import Reading, Reason, State

PROBE = "7501;?"
PROBE_REPLY = "\x1b]7501;?\x07"

_KINDS: dict[str, Reason] = {"permission": "permission", "question": "question"}
_MAX_RECORDS = 256


class Status:
    """The program's own record, and those with an `id`: subagents and start-up dialogs, which count when blocked."""

    def __init__(self, *, idle_means_interrupted: bool) -> None:
        self._idle = Reading(State.TURN_COMPLETE_WAITING, "interrupted") if idle_means_interrupted else None
        self._main: Reading | None = None
        self._blocked: dict[str, Reading] = {}

    @property
    def reading(self) -> Reading | None:
        if self._main and self._main.state is State.WAITING_FOR_USER:
            return self._main
        return next(iter(self._blocked.values()), self._main)

    def update(self, record: str) -> None:
        fields = dict(field.split("=", 1) for field in record.split(":") if "=" in field)
        reading = self._read(fields)
        if name := fields.get("id"):
            self._blocked = {key: old for key, old in self._blocked.items() if not f"{key}/".startswith(f"{name}/")}
            if reading and reading.state is State.WAITING_FOR_USER and len(self._blocked) < _MAX_RECORDS:
                self._blocked[name] = reading
        elif fields.get("state") == "clear":
            self._main, self._blocked = None, {}
        elif reading:
            self._main = reading

    def _read(self, fields: dict[str, str]) -> Reading | None:
        message = None
        with contextlib.suppress(ValueError):
            message = base64.b64decode(fields.get("msg", "") + "==").decode(errors="replace") or None
        match fields.get("state"):
            case "working":
                return Reading(State.RUNNING)
            case "blocked":
                return Reading(State.WAITING_FOR_USER, _KINDS.get(fields.get("kind", "")), message=message)
            case "done":
                return Reading(State.TURN_COMPLETE_WAITING)
            case "error":
                return Reading(State.TURN_COMPLETE_WAITING, "turn_failed", message=message)
            case "idle":
                return self._idle or Reading(State.READY)
        return None
