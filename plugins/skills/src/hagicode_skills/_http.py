"""GET requests, with bounded retries, redirects and size, and typed errors."""

import contextlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import anyio
import anyio.lowlevel
import attrs
import httpx

from hagicode import InvalidOption
from hagicode.plugin import as_dict, as_str
from hagicode_skills._errors import AccessDenied, InvalidResponse, NotFound, RateLimited, RequestFailed, RequestTimeout
from hagicode_skills._settings import Settings, origin_of, web_url

_JSON_LIMIT = 16 * 2**20  # GitHub truncates a tree at 7 MB.
_REDIRECTS = 5
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0
_TRANSIENT = (None, 408, 429, 500, 502, 503, 504)


class TooLarge(InvalidResponse):
    """A body passed the caller's limit."""


def shown(url: httpx.URL) -> str:
    """Without the query, where signed URLs keep their secrets."""
    return origin_of(url) + url.path


def linked(base: httpx.URL, reference: str) -> httpx.URL:
    """Where a redirect or an index at `base` points. Raises `ValueError`."""
    try:
        url = web_url(str(base.join(reference)))
    except (httpx.InvalidURL, ValueError):
        raise ValueError("its address is not a plain http or https URL") from None
    if base.scheme == "https" and url.scheme == "http":
        raise ValueError("its address goes from https to http")
    return url


@contextlib.contextmanager
def deadline(seconds: float, what: str) -> Iterator[None]:
    """httpx's own timeouts are per read, so a server that drips bytes would never meet them."""
    with anyio.move_on_after(seconds) as scope:
        yield
    if scope.cancelled_caught:
        raise RequestTimeout(f"{what} took more than {seconds:g} s. Try again, or raise the timeout.")


@attrs.frozen
class Page:
    """A body, and the URL that gave it after any redirects."""

    url: httpx.URL
    content: bytes

    def json(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(document := json.loads(self.content), dict):
                return document
        raise self.invalid("a JSON object")

    def invalid(self, expected: str) -> InvalidResponse:
        return InvalidResponse(f"{shown(self.url)} did not answer with {expected}. Check the address.")


class Http:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        try:
            self._client = httpx.AsyncClient(timeout=None, headers={"User-Agent": "hagicode-skills"})
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise InvalidOption(f"Check the proxy variables and SSL_CERT_FILE: {error}") from error

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._client.aclose()

    async def get(self, url: httpx.URL, *, limit: int = _JSON_LIMIT, github: bool = False, retry: bool = True) -> Page:
        """Call it inside a `deadline`. Only a `github` request can carry the token, and only to the API."""
        for attempt in range(self._settings.retries if retry else 0):
            try:
                return await self._follow(url, limit, github)
            except RequestFailed as error:
                await anyio.lowlevel.checkpoint()  # A cancelled caller has no time left either, but wants no error.
                pause = _pause_after(error, attempt)
                if pause is None or anyio.current_time() + pause >= anyio.current_effective_deadline():
                    raise
            await anyio.sleep(pause)
        return await self._follow(url, limit, github)

    async def _follow(self, url: httpx.URL, limit: int, github: bool) -> Page:
        for _ in range(_REDIRECTS + 1):
            self._require_allowed(url)
            # Once a redirect has left the API, another server chooses the address.
            github = github and self._is_github_api(url)
            try:
                async with self._client.stream("GET", url, headers=self._headers(github)) as response:
                    if response.is_success:
                        return Page(url, await _read(response, limit))
                    if not response.has_redirect_location:
                        raise await self._refusal(response, github)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                reason = self._masked(str(error)).rstrip(".") or type(error).__name__
                raise RequestFailed(f"Cannot get {shown(url)}: {reason}. Check the address and the network.") from None
            try:
                url = linked(url, response.headers["Location"])
            except ValueError as error:
                raise InvalidResponse(f"Refused a redirect from {shown(url)}: {error}. Tell its owner.") from None
        raise InvalidResponse(f"{shown(url)} redirects more than {_REDIRECTS} times. Check the address.")

    def _require_allowed(self, url: httpx.URL) -> None:
        allowed = self._settings.allowed_origins
        if allowed and origin_of(url) not in allowed:
            raise InvalidOption(f"{origin_of(url)} is not among the allowed origins. Add it if you trust it.")

    def _is_github_api(self, url: httpx.URL) -> bool:
        api = httpx.URL(self._settings.github_api_url)
        return origin_of(url) == origin_of(api) and url.path.startswith(api.path.rstrip("/") + "/")

    def _headers(self, github: bool) -> dict[str, str]:
        if not github:
            return {}
        token = self._settings.github_token
        return {"Accept": "application/vnd.github+json"} | ({"Authorization": f"Bearer {token}"} if token else {})

    def _masked(self, text: str) -> str:
        token = self._settings.github_token
        return text.replace(token, "<secret>") if token else text

    async def _refusal(self, response: httpx.Response, github: bool) -> Exception:
        status, headers = response.status_code, response.headers
        said = ""
        with contextlib.suppress(TooLarge, ValueError, RecursionError):
            said = as_str(as_dict(json.loads(await _read(response, 2**16))).get("message"))
        said = " ".join(self._masked(said).split())[:200]
        answer = f"{shown(response.url)} answered {status}" + (f" ({said})." if said else ".")
        anonymous = github and not self._settings.github_token
        spent = headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers or "rate limit" in said.lower()
        if status == 429 or (status == 403 and spent):
            retry_at = _retry_at(headers)
            when = f"after {retry_at:%Y-%m-%d %H:%M:%S} UTC" if retry_at else "later"
            remedy = f"try again {when}" + (", or set GITHUB_TOKEN" if anonymous else "")
            return RateLimited(f"{answer} The rate limit is used up: {remedy}.", status=status, retry_at=retry_at)
        if status in (401, 403):
            remedy = "Check GITHUB_TOKEN." if github else "Check the address, and that it is public."
            return AccessDenied(f"{answer} {remedy}", status=status)
        if status in (404, 410):
            remedy = "; a private repository needs GITHUB_TOKEN" if anonymous else ""
            return NotFound(f"{answer} Check the name{remedy}.")
        return RequestFailed(f"{answer} {'Try again later' if status >= 500 else 'Check the request'}.", status=status)


async def _read(response: httpx.Response, limit: int) -> bytes:
    too_large = TooLarge(f"{shown(response.url)} is larger than the limit of {limit:,} bytes. Check the address.")
    announced = response.headers.get("Content-Length", "")
    if announced.isdecimal() and int(announced) > limit:
        raise too_large
    if "," in response.headers.get("Content-Encoding", ""):  # httpx would expand all the layers in one step.
        raise InvalidResponse(f"{shown(response.url)} is compressed more than once. Tell its owner.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _retry_at(headers: httpx.Headers) -> datetime | None:
    after = headers.get("Retry-After", "")
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if after.isdecimal():
            return datetime.now(UTC) + timedelta(seconds=int(after))
        if after:
            return parsedate_to_datetime(after).astimezone(UTC)
        if headers.get("x-ratelimit-remaining") == "0":
            return datetime.fromtimestamp(int(headers.get("x-ratelimit-reset", "")), UTC)
    return None


def _pause_after(error: RequestFailed, attempt: int) -> float | None:
    """`None` where trying again soon will not help."""
    backoff = min(_FIRST_PAUSE * 2.0**attempt, _LONGEST_PAUSE)
    if isinstance(error, RateLimited) and error.retry_at:
        wait = (error.retry_at - datetime.now(UTC)).total_seconds()
        return max(wait, 0) if wait <= _LONGEST_PAUSE else None
    return backoff if error.status in _TRANSIENT else None
