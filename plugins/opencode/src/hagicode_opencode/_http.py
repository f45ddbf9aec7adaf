"""Requests to one server, and its event stream."""

import contextlib
import ipaddress
import itertools
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NoReturn

import anyio
import httpx
from httpx_sse import EventSource

from hagicode.plugin import Failure, Frame, Wire, parse_frame
from hagicode_opencode._api import Response

_CONNECT_SECONDS = 5
_SILENCE_SECONDS = 60  # Both lines send heartbeats several times as often.
_EXIT_NOTICE_SECONDS = 2
_MAX_EVENT_BYTES = 64 * 1024 * 1024


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


class _Bounded(httpx.AsyncByteStream):
    """Keeps the SSE reader from buffering an event without end."""

    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream, self._chunks, self.unparsed = stream, aiter(stream), 0

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        chunk = await anext(self._chunks)
        self.unparsed += len(chunk)
        if self.unparsed > _MAX_EVENT_BYTES:
            raise Failure("protocol", f"OpenCode sent an event larger than the limit of {_MAX_EVENT_BYTES >> 20} MiB")
        return chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class Http:
    def __init__(self, wire: Wire, url: str, username: str, password: str | None) -> None:
        self.url, self._wire = url, wire
        self.query: dict[str, str] = {}
        """Goes with every request that has none of its own."""
        self._numbers = itertools.count()
        address = httpx.URL(url)
        self._client = httpx.AsyncClient(
            base_url=address,
            auth=(username, password) if password else None,
            headers={"Accept-Encoding": "identity", "Content-Type": "application/json"},
            trust_env=not _is_local(address.host),
            verify=address.scheme == "https",  # Loading the certificates takes longer than a warm turn.
            timeout=httpx.Timeout(_SILENCE_SECONDS, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(
                max_keepalive_connections=0
            ),  # The server closes idle ones just as we would reuse them.
        )

    async def send(self, frame: Frame, *, may_take_long: bool = False) -> Response:
        number, request = self._build(frame)
        if may_take_long:
            request.extensions["timeout"]["read"] = None
        try:
            raw = await self._client.send(request)
        except httpx.HTTPError as error:
            await self._lost(f"No answer from the OpenCode server at {self.url}", error)
        response = Response(raw.status_code, parse_frame(raw.text))
        self._wire.record("response", {"id": number, **response._asdict()})
        if response.status == 401:
            raise Failure("auth", f"The OpenCode server at {self.url} wants another `password` or `username`")
        return response

    async def listen(self, frame: Frame, on_event: Callable[[Frame], Awaitable[None]]) -> NoReturn:
        """Neither line repeats the events that a client missed, so a stream that ends is a failure."""
        number, request = self._build(frame)
        lost = f"The event stream of the OpenCode server at {self.url} broke off"
        try:
            async with contextlib.aclosing(await self._client.send(request, stream=True)) as raw:
                self._wire.record("response", {"id": number, "status": raw.status_code, "stream": True})
                raw.raise_for_status()
                assert isinstance(raw.stream, httpx.AsyncByteStream)
                raw.stream = stream = _Bounded(raw.stream)
                async with contextlib.aclosing(EventSource(raw).aiter_sse()) as events:
                    async for event in events:
                        stream.unparsed = 0
                        if isinstance(value := parse_frame(event.data), dict):
                            await on_event(value)
        except httpx.HTTPError as error:
            await self._lost(lost, error)
        await self._lost(lost, None)

    async def close(self) -> None:
        await self._client.aclose()

    def _build(self, frame: Frame) -> tuple[int, httpx.Request]:
        method, path, body = frame["method"], frame["path"], frame["body"]
        number = next(self._numbers)
        url = httpx.URL(path).copy_merge_params(frame.get("query", self.query))
        seen = {"id": number, "method": method, "path": url.path, "query": dict(url.params), "body": body}
        self._wire.record("request", seen)
        return number, self._client.build_request(method, url, content=None if body is None else json.dumps(body))

    async def _lost(self, what: str, error: Exception | None) -> NoReturn:
        if self._wire.executable is not None:
            await anyio.sleep(_EXIT_NOTICE_SECONDS)  # If our server died, the core is about to say so, and why.
        cause = f" ({str(error) or type(error).__name__})" if error else ""
        raise Failure("crashed", what + cause)
