"""What every request passes before its body is read: Host, Origin, and the token or the application's login."""

import hmac
from collections.abc import Awaitable, Callable, Collection, Iterable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hagicode import InvalidOption
from hagicode.plugin import call_handler
from hagicode_server._refusal import Refusal, too_large

USER = "hagicode.user"
Login = Callable[[Request], Awaitable[str | None] | str | None]
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        login: Login | None,
        hosts: Iterable[str],
        public: Collection[str],
        max_body: int,
    ) -> None:
        self._app, self._token, self._login, self._public = app, token, login, public
        self._max_body = max_body
        self._hosts = {host.strip().lower() for host in hosts}
        if bad := [host for host in self._hosts if not _name(host) or "*" in host]:
            raise InvalidOption(f"{bad[0]!r} is not a host. Give one name, such as agents.example.com or laptop:8000.")
        self._names = _LOOPBACK | {_name(host) for host in self._hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app, request = self._app, Request(scope)
        try:
            self._check_host_and_origin(request)
            if scope["path"].removeprefix(scope.get("root_path", "")) not in self._public:
                scope[USER] = await self._user(request)
            if int(request.headers.get("content-length", 0)) > self._max_body:  # FastAPI's own answer is not JSON.
                raise too_large(self._max_body)
        except HTTPException as refusal:
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive, with_headers)

    def _check_host_and_origin(self, request: Request) -> None:
        """The first stops DNS rebinding, and the second other sites' pages, also on another port of this machine."""
        host, (own_address, _) = request.headers.get("host", "").lower(), request.scope.get("server") or ("", 0)
        if not (name := _name(host)) or (name not in self._names and name != own_address):
            raise Refusal(403, "This server does not answer to that Host. Its operator can add it with --allow-host.")
        allowed = {f"{scheme}://{place}" for scheme in ("http", "https") for place in (host, *self._hosts)}
        if any(origin.lower() not in allowed for origin in request.headers.getlist("origin")):
            raise Refusal(403, "Pages from that Origin may not call this server.")

    async def _user(self, request: Request) -> str:
        if self._token is not None:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if not hmac.compare_digest(given.strip().encode(), self._token.encode()) or scheme.lower() != "bearer":
                how = "Send the server's token, as `Authorization: Bearer TOKEN`."
                raise Refusal(401, how, {"WWW-Authenticate": "Bearer"})
        if self._login is None:
            return ""
        if not isinstance(user := await call_handler(self._login, request), str) or not user:
            raise Refusal(401, "You are not logged in. Log in, then try again.")
        return user


def _name(host: str) -> str | None:
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == host and "@" not in host else None
