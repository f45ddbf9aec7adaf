"""The host's side of a call: the client, and which of its failures and headers the CLI gets to see."""

import contextlib
import functools
import os
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping

import anyio
import attrs
import httpx

from hagicode import InvalidOption
from hagicode.plugin import Route, masked
from hagicode_gateway._masking import Mask, out_of_logs, spellings
from hagicode_gateway._routes import headers_for
from hagicode_gateway._server import Refusal

# A model may think for long; the turn's own limits, and the CLI's, end the wait.
_TIMEOUT = httpx.Timeout(None, connect=30).as_dict()
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=30)
_WITHHELD_HEADERS = re.compile(
    rb"connection|keep-alive|transfer-encoding|te|trailer|upgrade|proxy-.*|content-(length|encoding|location)"
    rb"|set-cookie2?|location|refresh|alt-svc|authorization|.*api-key"
)


@functools.cache
def _ssl_context(*_settings: str | None) -> ssl.SSLContext:
    """Loading the certificates takes tens of milliseconds, so it is done once for each setting."""
    return httpx.create_ssl_context()


class Unreached(Refusal):
    """The model never got the call."""


@attrs.frozen
class MaskedReply:
    status: int
    headers: list[tuple[bytes, bytes]]
    body: AsyncIterator[bytes]


class Upstream:
    def __init__(self, route: Route, client: httpx.AsyncClient) -> None:
        self.route, self._client = route, client

    @contextlib.asynccontextmanager
    async def call(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> AsyncIterator[MaskedReply]:
        """Takes the CLI's `headers`. Raises `Refusal` for whatever goes wrong, also while the reply is being read."""
        headers = headers_for(self.route, headers)
        try:
            # Not `client.build_request`, which would add the cookies of earlier replies.
            request = httpx.Request(method, url, headers=headers, content=body, extensions={"timeout": _TIMEOUT})
            response = await self._client.send(request, stream=True)
            pieces = self._masked_body(response)
            try:
                self._check(response)
                yield MaskedReply(response.status_code, self._masked_headers(response), pieces)
            finally:
                with anyio.CancelScope(shield=True):
                    await pieces.aclose()
                    await response.aclose()
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError) as error:
            raise self._refusal(error) from None

    async def _masked_body(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        mask = Mask(self.route.key)
        async for data in response.aiter_bytes():
            yield mask.feed(data)
        yield mask.flush()

    def _masked_headers(self, response: httpx.Response) -> list[tuple[bytes, bytes]]:
        mask = Mask(self.route.key)
        return [
            (name, mask.whole(value))
            for name, value in response.headers.raw
            if not _WITHHELD_HEADERS.fullmatch(name.lower()) and mask.whole(name) == name
        ]

    def _check(self, response: httpx.Response) -> None:
        if response.status_code < 200 or response.is_redirect:
            problem = f"answered with a redirect ({response.status_code}), which the gateway does not follow"
            raise Unreached(502, f"The endpoint {self.route.url} {problem}. Give its final address as `url`.")
        # httpx would hand on what it cannot unpack, and the key could be in it.
        if response.headers.get("content-encoding", "identity").lower() not in ("identity", "gzip", "deflate"):
            raise Refusal(502, f"The endpoint {self.route.url} compressed its reply in a way that was not asked for.")

    def _refusal(self, error: Exception) -> Refusal:
        cause: BaseException = error
        while not isinstance(cause, ssl.SSLError) and (earlier := cause.__cause__ or cause.__context__):
            cause = earlier
        words = masked(str(error) or type(error).__name__, spellings(self.route.key))
        if isinstance(cause, ssl.SSLCertVerificationError):
            remedy = "To trust another authority, set SSL_CERT_FILE in the host."
            return Unreached(502, f"The certificate of the endpoint {self.route.url} was refused: {words}. {remedy}")
        kind = Unreached if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError) else Refusal
        return kind(502, f"The gateway's call to the endpoint {self.route.url} failed: {words}", may_pass=True)


@contextlib.asynccontextmanager
async def reaching(route: Route) -> AsyncIterator[Upstream]:
    try:
        context = await anyio.to_thread.run_sync(_ssl_context, os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"))
    except OSError as error:
        raise InvalidOption(f"`endpoint` cannot load the certificates of SSL_CERT_FILE: {error}") from None
    try:
        client = httpx.AsyncClient(verify=context, limits=_LIMITS)
    except (ValueError, httpx.InvalidURL, ImportError):  # The message may hold the proxy's password.
        remedy = "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY; a SOCKS proxy needs the package socksio."
        raise InvalidOption(f"`endpoint` cannot use the host's proxy settings. {remedy}") from None
    with out_of_logs(route.key):
        async with client:
            yield Upstream(route, client)
