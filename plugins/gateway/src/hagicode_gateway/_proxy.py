"""One process's gateway: it checks a call, swaps the key, and passes the reply back."""

import secrets

from hagicode_gateway._masking import Mask
from hagicode_gateway._routes import headers_for, shows, target_of
from hagicode_gateway._server import Exchange, Refusal
from hagicode_gateway._upstream import Upstream


class Proxy:
    def __init__(self, upstream: Upstream) -> None:
        self.placeholder = f"hagicode-{secrets.token_hex(24)}"
        self._upstream = upstream

    async def handle(self, exchange: Exchange) -> None:
        if not shows(self.placeholder, exchange.target, exchange.headers):
            raise Refusal(401, "The gateway takes only the placeholder key that it gave to its CLI.")
        if "websocket" in exchange.headers.get("upgrade", "").lower():  # At this status, Codex goes on over HTTP.
            raise Refusal(426, "The gateway does not forward WebSockets.")
        route = self._upstream.route
        target = target_of(route, exchange.method, exchange.target)
        body, mask = await exchange.body(), Mask(route.key)
        headers = headers_for(route, exchange.headers)
        async with exchange.while_wanted(), self._upstream.call(exchange.method, target.url, headers, body) as response:
            await exchange.begin(response.status_code, self._upstream.headers_of(response))
            async for data in response.aiter_bytes():
                await exchange.write(mask.feed(data))
            await exchange.write(mask.flush())
            await exchange.end()
