"""JSON-RPC on stdin and stdout, as the side that is called."""

import contextlib
import itertools
import json
import logging
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from hagicode import HagicodeError, TurnFailed, UsageError
from hagicode.plugin import Frame, as_dict, parse_frame

NOT_JSON, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS, INTERNAL = -32700, -32600, -32601, -32602, -32603
NO_LOGIN, NOT_FOUND = -32000, -32002
_CODES = {"auth": NO_LOGIN, "session_not_found": NOT_FOUND}
_LARGEST_LINE = 64 * 2**20

Handler = Callable[[str, Frame], Awaitable[Frame]]
log = logging.getLogger("hagicode")


class Refusal(Exception):
    def __init__(self, code: int, message: str, data: Frame | None = None) -> None:
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, TurnFailed) and (cause := error.result.error):
        data = {"kind": cause.kind, "message": cause.message, "stopReason": error.result.stop_reason}
        return Refusal(_CODES.get(cause.kind, INTERNAL), str(error), {"_meta": {"hagicode": data}})
    if isinstance(error, HagicodeError):
        return Refusal(INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL, str(error))
    log.error("An ACP request failed", exc_info=error)
    return Refusal(INTERNAL, f"hagicode failed with {type(error).__name__}. Its stderr has the details.")


class Peer:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks, self._ids, self._writing = tasks, itertools.count(), anyio.Lock()
        self._waiting: dict[int, Callable[[Frame], None]] = {}
        # Not sys.stdin and sys.stdout: at exit, Python would wait for the lock of a thread that is blocked in one.
        self._input = open(0, "rb", closefd=False)  # noqa: SIM115
        self._output = open(1, "wb", buffering=0, closefd=False)  # noqa: SIM115

    async def serve(self, handle: Handler) -> None:
        """Until the client closes stdin."""
        while line := await anyio.to_thread.run_sync(self._input.readline, _LARGEST_LINE, abandon_on_cancel=True):
            if len(line) == _LARGEST_LINE and not line.endswith(b"\n"):
                return await self._refuse(None, Refusal(INVALID_REQUEST, "A message is over the limit of 64 MiB."))
            if line.strip():
                await self._take(parse_frame(line.decode("utf-8-sig", "replace")), handle)

    async def _take(self, frame: object, handle: Handler) -> None:
        match frame:
            case {"method": str(method)} if isinstance(frame, dict):
                self._tasks.start_soon(self._answer, handle, method, frame)
            case {"id": int(id)} if isinstance(frame, dict):
                if deliver := self._waiting.get(id):
                    deliver(as_dict(frame.get("result")))
            case _:
                code = NOT_JSON if frame is None else INVALID_REQUEST
                await self._refuse(None, Refusal(code, "This line is no JSON-RPC message."))

    async def _answer(self, handle: Handler, method: str, frame: Frame) -> None:
        try:
            result = await handle(method, as_dict(frame.get("params")))
        except Exception as error:
            if "id" in frame:
                await self._refuse(frame["id"], _refusal(error))
        else:
            if "id" in frame:
                await self._send(id=frame["id"], result=result)

    async def _refuse(self, id: object, refusal: Refusal) -> None:
        await self._send(id=id, error=refusal.error)

    async def notify(self, method: str, params: Frame) -> None:
        await self._send(method=method, params=params)

    async def call(self, method: str, params: Frame) -> Frame:
        """The client's result, which is empty if it answered with an error."""
        id, answered = next(self._ids), anyio.Event()
        result: Frame = {}

        def deliver(given: Frame) -> None:
            del self._waiting[id]
            result.update(given)
            answered.set()

        self._waiting[id] = deliver
        try:
            await self._send(id=id, method=method, params=params)
            await answered.wait()
        finally:
            if self._waiting.pop(id, None):
                self._tasks.start_soon(self.notify, "$/cancel_request", {"requestId": id})
        return result

    async def _send(self, **frame: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", **frame}, separators=(",", ":")).encode() + b"\n"
        # In a task of its own, so that a cancelled turn never leaves half a line.
        self._tasks.start_soon(self._write, line, written := anyio.Event())
        await written.wait()

    async def _write(self, line: bytes, written: anyio.Event) -> None:
        async with self._writing:
            rest = memoryview(line)
            with contextlib.suppress(BrokenPipeError):
                while rest:
                    rest = rest[await anyio.to_thread.run_sync(self._output.write, rest, abandon_on_cancel=True) :]
        if rest:  # Nobody is left to see or approve anything.
            self._tasks.cancel_scope.cancel()
        written.set()
