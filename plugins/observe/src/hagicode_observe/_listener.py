"""The other end of the hook receiver. A message is one connection: the agent's name, a newline, and JSON."""

import contextlib
import json
import logging
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import SocketListener, SocketStream

from hagicode import UsageError

log = logging.getLogger("hagicode")

_MAX_MESSAGE = 32 * 1024 * 1024
_MESSAGE_SECONDS = 30  # OpenCode 1.x may stall for seconds between connecting and writing.


class HookListener:
    def __init__(self, scratch: Path, agent: str) -> None:
        self._agent = agent
        self._address, self._script = scratch / "socket", scratch / "hook"
        self.receiver = ["/bin/sh", str(self._script), agent]
        # Installed hooks rely on these names, so they never change.
        self.env = {"HAGICODE_HOOK": str(self._script), "HAGICODE_HOOK_SOCKET": str(self._address)}

    async def open(self) -> SocketListener:
        receiver = [sys.executable, "-I", "-S", str(Path(__file__).with_name("_receiver.py")), str(self._address)]
        self._script.write_text(f'exec {shlex.join(receiver)} "$@" >/dev/null 2>&1\n')
        try:
            return await anyio.create_unix_listener(self._address, mode=0o600)
        except OSError as error:
            raise UsageError(f"{self._address} cannot be a socket: {error}. Set another XDG_RUNTIME_DIR.") from None

    async def serve(self, listener: SocketListener, on_payload: Callable[[dict[str, Any]], None]) -> None:
        while True:  # One at a time, which keeps their order.
            async with await listener.accept() as stream:
                agent, _, body = (await _read(stream)).partition(b"\n")
            try:
                payload = json.loads(body.decode(errors="replace"))
            except (ValueError, RecursionError):
                log.debug("Dropped a hook payload that is not JSON")
            else:
                if agent == self._agent.encode() and isinstance(payload, dict):
                    on_payload(payload)


async def _read(stream: SocketStream) -> bytes:
    message = bytearray()
    with anyio.move_on_after(_MESSAGE_SECONDS), contextlib.suppress(anyio.EndOfStream, anyio.BrokenResourceError):
        while len(message) < _MAX_MESSAGE:
            message += await stream.receive()
    return bytes(message)
