"""The only way to the network: an HTTP proxy with an allow-list."""

import base64
import contextlib
import socket
import urllib.request
from collections.abc import Callable
from urllib.parse import SplitResult, unquote, urlsplit

import anyio
import h11
from anyio.abc import ByteStream

from hagicode_confine._hosts import AllowList, Target, parse_target
from hagicode_confine._streams import join

_MOST_HEAD_BYTES = 32 * 1024
_SETUP_SECONDS = 30
_OF_THIS_HOP = (b"host", b"connection", b"proxy-connection", b"proxy-authorization")


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


async def attend(client: ByteStream, allowed: AllowList, warn: Callable[[str], object]) -> None:
    async with contextlib.AsyncExitStack() as stack:
        try:
            with anyio.fail_after(_SETUP_SECONDS):
                server = await _open(client, allowed, stack)
        except _Refusal as refusal:
            if refusal.status == 403:
                warn(refusal.message)
            body = f"{refusal.message}\n"
            head = f"HTTP/1.1 {refusal.status} Refused\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
            return await client.send((head + body).encode())
        await join(client, server)


async def _open(client: ByteStream, allowed: AllowList, stack: contextlib.AsyncExitStack) -> ByteStream:
    request, early = await _read_head(h11.Connection(h11.SERVER), client)
    assert isinstance(request, h11.Request)
    is_tunnel, authority, path = request.method == b"CONNECT", request.target.decode(), ""
    if not is_tunnel:
        authority, _, path = authority[7:].partition("/") if authority.startswith("http://") else ("", "", "")
    if (target := parse_target(authority)) is None or (is_tunnel and target.port is None):
        raise _Refusal(400, "That is no host's name and port.")
    target = Target(target.host, target.port or 80)
    if not allowed.allows(target):
        raise _Refusal(
            403, f"A connection to {target} was refused. To allow it, add {target.entry!r} to `hosts` of `confine`."
        )
    upstream = _upstream_proxy(target, "https" if is_tunnel else "http")
    try:
        addresses = await _checked_addresses(target, allowed, may_be_unknown=upstream is not None)
        server = await (_dial_proxy(upstream) if upstream else _dial(addresses, target.port or 80))
    except (OSError, ValueError):
        raise _Refusal(502, f"{target} cannot be reached.") from None
    await stack.enter_async_context(server)
    credentials = _credentials(upstream) if upstream else []
    if is_tunnel:
        greeting = await _tunnel(server, target, credentials) if upstream else b""
        await client.send(b"HTTP/1.1 200 OK\r\n\r\n" + greeting)
    else:
        if upstream:  # In a tunnel, since a second request on this connection could name any host.
            await _tunnel(server, target, credentials)
        headers = [pair for pair in request.headers.raw_items() if pair[0].lower() not in _OF_THIS_HOP]
        host = str(Target(target.host, None) if target.port == 80 else target).encode()
        headers = [(b"Host", host), (b"Connection", b"close"), *headers]
        early = _encoded(h11.Request(method=request.method, target=f"/{path}", headers=headers)) + early
    if early:
        await server.send(early)
    return server


def _encoded(request: h11.Request) -> bytes:
    return h11.Connection(h11.CLIENT).send(request)


async def _read_head(parser: h11.Connection, stream: ByteStream) -> tuple[object, bytes]:
    size = 0
    try:
        while (event := parser.next_event()) is h11.NEED_DATA:
            if size >= _MOST_HEAD_BYTES:
                raise _Refusal(431, "The headers are too long.")
            data = await stream.receive(_MOST_HEAD_BYTES - size)
            size += len(data)
            parser.receive_data(data)
    except h11.RemoteProtocolError:
        raise _Refusal(400, "That is not HTTP.") from None
    return event, parser.trailing_data[0]


async def _checked_addresses(target: Target, allowed: AllowList, *, may_be_unknown: bool) -> list[str]:
    try:
        found = await anyio.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except OSError:
        if may_be_unknown:  # Behind a company's proxy, often only that can resolve names.
            return []
        raise
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if usable := [address for address in addresses if allowed.allows_address(address, target.port or 80)]:
        return usable
    entry = Target(addresses[0], target.port).entry
    raise _Refusal(
        403,
        f"A connection to {target} was refused, since it leads to a private address. "
        f"To allow it, add {entry!r} to `hosts` of `confine`.",
    )


async def _dial(addresses: list[str], port: int) -> ByteStream:
    for address in addresses[:-1]:
        with contextlib.suppress(OSError), anyio.move_on_after(3):
            return await anyio.connect_tcp(address, port)
    return await anyio.connect_tcp(addresses[-1], port)


def _upstream_proxy(target: Target, scheme: str) -> SplitResult | None:
    proxies = urllib.request.getproxies()
    url = proxies.get(scheme) or proxies.get("all")
    if not url or target.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(str(target)):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


async def _dial_proxy(proxy: SplitResult) -> ByteStream:
    if proxy.scheme == "https":
        return await anyio.connect_tcp(proxy.hostname or "", proxy.port or 443, tls=True, tls_standard_compatible=False)
    if proxy.scheme != "http":
        raise _Refusal(502, "The host's own proxy is no HTTP proxy.")
    return await anyio.connect_tcp(proxy.hostname or "", proxy.port or 80)


def _credentials(proxy: SplitResult) -> list[tuple[bytes, bytes]]:
    if proxy.username is None:
        return []
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(pair.encode()))]


async def _tunnel(proxy: ByteStream, target: Target, credentials: list[tuple[bytes, bytes]]) -> bytes:
    """Gives what the far end has already sent."""
    parser, authority = h11.Connection(h11.CLIENT), str(target).encode()
    await proxy.send(
        parser.send(h11.Request(method="CONNECT", target=authority, headers=[(b"Host", authority), *credentials]))
    )
    response, early = await _read_head(parser, proxy)
    if not isinstance(response, h11.Response) or response.status_code != 200:
        raise _Refusal(502, f"The host's own proxy refused {target}.")
    return early
