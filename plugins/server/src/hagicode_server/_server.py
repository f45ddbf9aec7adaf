"""The ASGI app that users hold."""

import contextlib
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import anyio
import platformdirs
from starlette.types import Receive, Scope, Send

import hagicode
from hagicode import InvalidOption
from hagicode_server._app import PAGE, make_app
from hagicode_server._chats import Chats, open_chats
from hagicode_server._gate import Gate, Login
from hagicode_server._listening import listen
from hagicode_server._offer import Offer
from hagicode_server._streams import overhearing_signals

PORT = 8642


class Server:
    """Serves agents under /v1, and their page at /. It needs `token`, `login` or both. See docs/server.md."""

    def __init__(
        self,
        *,
        token: str | None = None,
        login: Login | None = None,
        folders: Iterable[str | os.PathLike[str]] = (".",),
        providers: Iterable[str] | Mapping[str, Mapping[str, Any]] | None = None,
        options: Mapping[str, Any] | None = None,
        permissions: Literal["ask", "edits", "allow"] = "ask",
        hosts: Iterable[str] = (),
        store: str | os.PathLike[str] | None = None,
        max_agents: int = 50,
        max_queued: int = 8,
        max_body: int = 10 << 20,
    ) -> None:
        if token is None and login is None:
            raise InvalidOption("A server lets its callers run code, so give it a `token` or a `login`.")
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise InvalidOption("The token must fit in a header: ASCII, with no spaces, and not empty.")
        for name, value in {"folders": folders, "providers": providers, "hosts": hosts}.items():
            if isinstance(value, str | os.PathLike):
                raise InvalidOption(f"`{name}` takes a list.")
        if max_agents < 1 or max_queued < 0 or max_body < 1:
            raise InvalidOption("`max_agents` and `max_body` are at least 1, and `max_queued` at least 0.")
        self._store = Path(store or platformdirs.user_data_path("hagicode-server", False)).expanduser().absolute()
        self._bounds = max_agents, max_queued
        self._offer = Offer(_each(providers, options or {}), folders, permissions, token, self._store / "agents.json")
        self._app = make_app(self.lifespan, max_body)
        self._gate = Gate(self._app, token, login, hosts, PAGE, max_body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._gate(scope, receive, send)

    @contextlib.asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Opens the store and the pool. Leaving it stops every agent. A mounted app's is not run by its parent."""
        async with self._open() as chats:
            with overhearing_signals(chats.signalled):
                yield

    def serve(self, host: str = "127.0.0.1", port: int = PORT, on_ready: Callable[[str], object] = print) -> int:
        """Runs on uvicorn until a signal asks it to stop, and gives that signal. `on_ready` gets the page's URL."""
        return anyio.run(listen, self, self._open(), host, port, on_ready)

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[Chats]:
        async with open_chats(self._store, self._offer, *self._bounds) as chats:
            self._app.state.chats = chats
            try:
                yield chats
            finally:
                self._app.state.chats = None


def _each(
    providers: Iterable[str] | Mapping[str, Mapping[str, Any]] | None, common: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    if providers is None:
        providers = [provider.name for provider in hagicode.providers() if provider.error is None]
    each = {}
    for name in providers:
        own = providers[name] if isinstance(providers, Mapping) else {}
        # Or one provider's variable would drop the limits that all have.
        joined = {key: {**common[key], **own[key]} for key in {"env", "plugin_options"} & own.keys() & common.keys()}
        each[name] = {**common, **own, **joined}
    return each
