"""One process's gateway: it checks a call, swaps the key, and reads the reply as it passes it back."""

import secrets

from hagicode_gateway._call import Call
from hagicode_gateway._ledger import Ledger
from hagicode_gateway._routes import shows, target_of
from hagicode_gateway._server import Exchange, Refusal
from hagicode_gateway._turn import Books
from hagicode_gateway._upstream import Unreached, Upstream


class Proxy:
    def __init__(self, upstream: Upstream, books: Books) -> None:
        self.placeholder = f"hagicode-{secrets.token_hex(24)}"
        self._upstream, self._books = upstream, books

    async def handle(self, exchange: Exchange) -> None:
        if not shows(self.placeholder, exchange.target, exchange.headers):
            raise Refusal(401, "The gateway takes only the placeholder key that it gave to its CLI.")
        if "websocket" in exchange.headers.get("upgrade", "").lower():  # At this status, Codex goes on over HTTP.
            raise Refusal(426, "The gateway does not forward WebSockets.")
        target = target_of(self._upstream.route, exchange.method, exchange.target)
        body = await exchange.body()
        ledger = self._books.current()
        async with exchange.while_wanted():
            if target.dialect is None:
                return await self._forward_unread(exchange, target.url, body)
            call = Call(target.dialect, body, target.model)
            async with ledger.admitting(call):
                try:
                    await self._forward(exchange, target.url, call, ledger)
                except Refusal as refusal:
                    call.may_be_billed &= not isinstance(refusal, Unreached)
                    if refusal.status == 502:  # Some CLIs try again for minutes, and show nothing.
                        ledger.warn(str(refusal))
                    raise

    async def _forward(self, exchange: Exchange, url: str, call: Call, ledger: Ledger) -> None:
        async with self._upstream.call(exchange.method, url, exchange.headers, call.body) as reply:
            call.may_be_billed = reply.status < 300
            await exchange.begin(reply.status, reply.headers)
            async for data in reply.body:
                await _pass_on(call.feed(data), exchange, call, ledger)
            await _pass_on(call.flush(), exchange, call, ledger)
            await exchange.end()

    async def _forward_unread(self, exchange: Exchange, url: str, body: bytes) -> None:
        async with self._upstream.call(exchange.method, url, exchange.headers, body) as reply:
            await exchange.begin(reply.status, reply.headers)
            async for data in reply.body:
                await exchange.write(data)
            await exchange.end()


async def _pass_on(data: bytes, exchange: Exchange, call: Call, ledger: Ledger) -> None:
    """Counts first, so that a spent budget stops the turn before the CLI can act on the reply that spent it."""
    ledger.count(call)
    await ledger.go_on()
    await exchange.write(data)
