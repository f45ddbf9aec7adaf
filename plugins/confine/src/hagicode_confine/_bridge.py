"""The host's end of the sandbox's first process, and the ports that lead in and out.

A socket stays in the network in which it was made. So the host serves the inner ports itself, on sockets that it is
handed, and no relay runs inside.
"""

import contextlib
import functools
import marshal
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path

import anyio
from anyio.abc import ByteStream, SocketListener, SocketStream, UNIXSocketStream

from hagicode import InvalidOption
from hagicode.plugin import Spawn
from hagicode_confine._hosts import AllowList
from hagicode_confine._streams import BROKEN, join, serve

Handler = Callable[[ByteStream], Awaitable[None]]

_PROXY_PORT = 23128
_HERE = "127.0.0.1"


class Bridge:
    def __init__(self, spawn: Spawn, hosts: AllowList, warn: Callable[[str], object]) -> None:
        self._spawn, self._hosts, self._warn = spawn, hosts, warn
        self._routes: dict[tuple[str, int], Handler] = {}
        for host, port in [*(("localhost", port) for port in spawn.ports_out), *hosts.loopback]:
            assert port is not None
            self._routes["::1" if host == "::1" else _HERE, port] = functools.partial(_forward_out, host, port)
        taken = {*spawn.ports_in, *(port for _, port in self._routes)}
        self._proxy_port = next(port for port in range(_PROXY_PORT, 65536) if port not in taken)
        self._routes[_HERE, self._proxy_port] = self._proxy
        self._asking = anyio.Lock()

    @contextlib.asynccontextmanager
    async def open(self, address: Path, mounts: dict[str, tuple[int, int]]) -> AsyncIterator[None]:
        """The command and its environment go through `address`, so they are in no file and no argument list."""
        order = list(self._spawn.argv), {**self._spawn.env, **self._proxy_variables()}, mounts, list(self._routes)
        async with contextlib.AsyncExitStack() as stack:
            control = await stack.enter_async_context(await _listen_at(address))
            doors = {port: await stack.enter_async_context(await _listen_on(port)) for port in self._spawn.ports_in}
            tasks = await stack.enter_async_context(anyio.create_task_group())
            tasks.start_soon(self._attend, control, address, marshal.dumps(order), doors)
            yield
            tasks.cancel_scope.cancel()

    def _proxy_variables(self) -> dict[str, str]:
        url = f"http://{_HERE}:{self._proxy_port}"
        names = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": f"localhost,{_HERE},::1"}
        return {**names, **{name.upper(): value for name, value in names.items()}, "NODE_USE_ENV_PROXY": "1"}

    async def _attend(
        self, control: SocketListener, address: Path, order: bytes, doors: Mapping[int, SocketListener]
    ) -> None:
        async with contextlib.AsyncExitStack() as stack:
            inside = await stack.enter_async_context(await control.accept())
            assert isinstance(inside, UNIXSocketStream)
            address.unlink()
            try:
                await inside.send(len(order).to_bytes(4, "big") + order)
                listeners = [
                    await stack.enter_async_context(await SocketListener.from_socket(await _take_socket(inside)))
                    for _ in self._routes
                ]
            except BROKEN:
                return  # It has said why on stderr.
            async with anyio.create_task_group() as tasks:
                for listener, handle in zip(listeners, self._routes.values(), strict=True):
                    tasks.start_soon(serve, listener, handle)
                for port, door in doors.items():
                    tasks.start_soon(serve, door, functools.partial(self._forward_in, inside, port))

    async def _proxy(self, client: ByteStream) -> None:
        from hagicode_confine._proxy import attend  # noqa: PLC0415  (most starts never need it)

        await attend(client, self._hosts, self._warn)

    async def _forward_in(self, inside: UNIXSocketStream, port: int, client: ByteStream) -> None:
        async with self._asking:
            await inside.send(b"?")
            inner = await _take_socket(inside)
        try:
            with contextlib.suppress(BlockingIOError):
                inner.connect((_HERE, port))
            await anyio.wait_writable(inner)
            inner.getpeername()  # Raises if nothing listens there.
        except BaseException:
            inner.close()
            raise
        async with await SocketStream.from_socket(inner) as server:
            await join(client, server)


async def _forward_out(host: str, port: int, client: ByteStream) -> None:
    addresses: Sequence[str] = (_HERE, "::1") if host == "localhost" else (host,)
    for address in addresses:
        with contextlib.suppress(OSError):
            async with await anyio.connect_tcp(address, port) as server:
                return await join(client, server)


async def _take_socket(inside: UNIXSocketStream) -> socket.socket:
    try:
        _, (number,) = await inside.receive_fds(1, 1)
    except (RuntimeError, ValueError):
        raise anyio.BrokenResourceError from None
    try:
        taken = socket.socket(fileno=number)
    except OSError:
        os.close(number)
        raise
    taken.set_inheritable(False)
    taken.setblocking(False)
    if taken.family not in (socket.AF_INET, socket.AF_INET6) or taken.type != socket.SOCK_STREAM:
        taken.close()
        raise anyio.BrokenResourceError
    return taken


async def _listen_at(address: Path) -> SocketListener:
    folder = os.open(address.parent, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"/proc/self/fd/{folder}/{address.name}")  # A socket's path has at most 107 bytes.
            listener.listen(1)
            return await SocketListener.from_socket(listener.dup())
    finally:
        os.close(folder)


async def _listen_on(port: int) -> SocketListener:
    try:
        return await SocketListener.from_socket(socket.create_server((_HERE, port)))
    except OSError as error:
        raise InvalidOption(f"The port {port} cannot be opened: {error.strerror}. Choose another.") from None
