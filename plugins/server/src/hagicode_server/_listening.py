"""Running on uvicorn."""

import contextlib
import gc
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager

import anyio
import uvicorn
from starlette.types import ASGIApp

from hagicode import UsageError
from hagicode_console import on_stop_signal


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to itself, it would wait for the event streams to end before it stopped the agents."""
        yield


async def listen(
    app: ASGIApp, lifespan: AbstractAsyncContextManager[object], host: str, port: int, on_ready: Callable[[str], object]
) -> int:
    signals, stop = [], anyio.Event()
    config = uvicorn.Config(
        app, lifespan="off", log_level="warning", access_log=False, proxy_headers=False, timeout_graceful_shutdown=1
    )
    server = _Uvicorn(config)

    def on_signal(number: int) -> None:
        signals.append(number)
        stop.set()

    with on_stop_signal(on_signal):
        try:
            async with anyio.create_task_group() as tasks:
                async with lifespan:
                    tasks.start_soon(server.serve, [listener := _listener(host, port)])
                    gc.freeze()  # Or each full collection walks all that was imported, and every stream waits.
                    on_ready(_url(listener))
                    await stop.wait()
                server.should_exit = True
        except BaseExceptionGroup as group:
            raise _first(group) from None
    return signals[0]


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own.
    return listener


def _url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"
