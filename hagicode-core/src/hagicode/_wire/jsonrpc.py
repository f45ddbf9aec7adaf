"""JSON-RPC frames, and the numbering of our calls."""

from typing import Any

import attrs

from hagicode._errors import HagicodeError
from hagicode._value import Value
from hagicode._wire.values import Frame, as_dict, as_int, as_str

METHOD_NOT_FOUND = -32601


class CallFailed(HagicodeError):
    """The CLI answered one of our calls with an error."""

    def __init__(self, message: str, code: int | None = None, data: Any = None) -> None:
        super().__init__(message)
        self.message, self.code, self.data = message, code, data


@attrs.frozen(eq=False, repr=False)
class Reply(Value):
    """From a mapper: the answer to `Wire.call`. One that nobody waits for is dropped."""

    id: str | int
    result: Any = None
    error: CallFailed | None = None


class JsonRpc:
    """One side of a JSON-RPC exchange, without I/O. Keep it in the provider's state.

    A frame with a `method` is the peer's request or notification, whatever its id; give any other to `reply`.
    `tagged=False` leaves out the `jsonrpc` member.
    """

    def __init__(self, *, tagged: bool = True) -> None:
        self._tag = {"jsonrpc": "2.0"} if tagged else {}
        self._last_id = 0
        self._methods: dict[int, str] = {}

    def request(self, method: str, params: Any = None) -> Frame:
        self._last_id += 1
        self._methods[self._last_id] = method
        return {**self.notification(method, params), "id": self._last_id}

    def notification(self, method: str, params: Any = None) -> Frame:
        return {**self._tag, "method": method, **({} if params is None else {"params": params})}

    def result(self, id: Any, result: Any) -> Frame:
        return {**self._tag, "id": id, "result": result}

    def error(self, id: Any, message: str = "Method not found", code: int = METHOD_NOT_FOUND) -> Frame:
        return {**self._tag, "id": id, "error": {"code": code, "message": message}}

    def reply(self, frame: Frame) -> tuple[str, Reply] | None:
        """The method that `frame` answers and the signal for the core, or `None` if it answers no open call."""
        id = as_int(frame.get("id"))
        if id is None or id not in self._methods or not ("result" in frame or "error" in frame):
            return None
        method = self._methods.pop(id)
        if frame.get("error") is None:
            return method, Reply(id, frame.get("result"))
        error = as_dict(frame["error"])
        message = as_str(error.get("message")) or f"{method} failed"
        return method, Reply(id, error=CallFailed(message, as_int(error.get("code")), error.get("data")))
