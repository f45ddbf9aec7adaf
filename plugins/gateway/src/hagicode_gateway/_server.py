"""HTTP/1.1 on loopback: requests in, replies out, and the end of the work when a client goes away."""

import contextlib
import json
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from http import HTTPStatus

import anyio
import anyio.abc
import h11

LARGEST_BODY = 64 * 2**20
_MOST_CONNECTIONS = 256
_HEAD_SECONDS = 600  # Longer than any client keeps an idle connection, so that we do not close one under a request.
_LINGER_SECONDS = 2
_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream, OSError)
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 502: "api_error"}


class Refusal(Exception):
    """Answers a request with an error, in a form that all four dialects read."""

    def __init__(self, status: int, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.status, self.may_pass = status, may_pass


class Exchange:
    """One request and its reply. `headers` have lower-case names."""

    def __init__(self, stream: anyio.abc.ByteStream, http: h11.Connection, request: h11.Request) -> None:
        self._stream, self._http = stream, http
        self.method, self.target = request.method.decode(), request.target.decode("latin-1")
        self.headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}

    async def body(self) -> bytes:
        if int(self.headers.get("content-length", 0)) > LARGEST_BODY:
            raise _too_large()
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := await _next_event(self._stream, self._http), h11.Data):
            body += event.data
            if len(body) > LARGEST_BODY:
                raise _too_large()
        return _unpacked(bytes(body), self.headers.get("content-encoding", "identity").lower())

    @contextlib.asynccontextmanager
    async def while_wanted(self) -> AsyncIterator[None]:
        """Cancels the block if the client hangs up. For after `body`."""

        async def watch() -> None:
            with contextlib.suppress(*_GONE):
                self._http.receive_data(await self._stream.receive())  # The next request, sent early.
                return
            tasks.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(watch)
                yield
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def begin(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        await self._send(_head(status, headers))

    async def write(self, data: bytes) -> None:
        if data:
            await self._send(h11.Data(data))

    async def end(self) -> None:
        await self._send(h11.EndOfMessage())

    async def refuse(self, refusal: Refusal) -> None:
        """Once a reply has begun, only its breaking off can tell the client."""
        if self._http.our_state is not h11.SEND_RESPONSE:
            return
        kind = _ERROR_TYPES.get(refusal.status, "invalid_request_error")
        error = {"type": kind, "code": refusal.status, "message": str(refusal)}
        body = json.dumps({"type": "error", "error": error}).encode()
        headers = {"content-type": "application/json", "content-length": str(len(body)), "connection": "close"}
        headers["x-should-retry"] = json.dumps(refusal.may_pass)
        await self.begin(refusal.status, _encoded(headers))
        await self.write(b"" if self.method == "HEAD" else body)
        await self.end()
        # Closing on a body that is still coming would reset the connection, and lose the reply.
        with anyio.move_on_after(_LINGER_SECONDS):
            await self._stream.send_eof()
            async for _ in self._stream:
                pass

    async def _send(self, event: h11.Event) -> None:
        if data := self._http.send(event):
            await self._stream.send(data)


Handler = Callable[[Exchange], Awaitable[None]]


@contextlib.asynccontextmanager
async def serving(handle: Handler) -> AsyncIterator[int]:
    """Gives the port."""
    places = anyio.Semaphore(_MOST_CONNECTIONS)

    async def converse(stream: anyio.abc.ByteStream) -> None:
        try:
            async with stream:
                await _converse(stream, handle)
        except (*_GONE, h11.RemoteProtocolError):
            pass
        finally:
            places.release()

    async def accept(listener: anyio.abc.SocketListener) -> None:
        while True:
            await places.acquire()
            tasks.start_soon(converse, await listener.accept())

    (listener,) = (await anyio.create_tcp_listener(local_host="127.0.0.1")).listeners
    assert isinstance(listener, anyio.abc.SocketListener)
    async with listener, anyio.create_task_group() as tasks:
        tasks.start_soon(accept, listener)
        yield listener.extra(anyio.abc.SocketAttribute.local_port)
        tasks.cancel_scope.cancel()


async def _converse(stream: anyio.abc.ByteStream, handle: Handler) -> None:
    http = h11.Connection(h11.SERVER)
    while True:
        with anyio.fail_after(_HEAD_SECONDS):
            request = await _next_event(stream, http)
        if not isinstance(request, h11.Request):
            return
        exchange = Exchange(stream, http, request)
        try:
            await handle(exchange)
        except Refusal as refusal:
            await exchange.refuse(refusal)
        if http.our_state is not h11.DONE or http.their_state is not h11.DONE:
            return
        http.start_next_cycle()


async def _next_event(stream: anyio.abc.ByteStream, http: h11.Connection) -> object:
    while (event := http.next_event()) is h11.NEED_DATA:
        http.receive_data(await stream.receive(2**20))
    return event


def _head(status: int, headers: Iterable[tuple[bytes, bytes]]) -> h11.Response:
    phrase = next((known.phrase for known in HTTPStatus if known == status), "")
    return h11.Response(status_code=status, reason=phrase, headers=list(headers))


def _encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def _too_large() -> Refusal:
    return Refusal(413, f"The gateway takes requests of up to {LARGEST_BODY >> 20} MiB.")


def _unpacked(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in ("gzip", "deflate"):
        raise Refusal(415, "The gateway must read a request, so it takes no compression but gzip and deflate.")
    try:
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, LARGEST_BODY + 1)  # With either header.
    except zlib.error:
        raise Refusal(400, f"The request's body is not valid {encoding}.") from None
    if len(body) > LARGEST_BODY:
        raise _too_large()
    return body
