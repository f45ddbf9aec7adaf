"""What passes to the upstream. Its address is built from known routes, so no path of a client's is ever joined on."""

import hmac
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode, urlsplit

import attrs

from hagicode.plugin import Dialect, Route
from hagicode_gateway._server import Refusal

_VERSION = r"/v\d+(?:(?:alpha|beta)\d*)?"
_NAME = r"[A-Za-z0-9][\w.@-]*"
_MODEL = rf"{_NAME}(?:[/:]{_NAME})*"  # As a router names it: vendor/model:tier.
_OF_ANY: dict[str, Dialect | None] = {"GET /models": None, f"GET /models/{_NAME}": None}
_OF_OPENAI: dict[str, Dialect | None] = {
    "POST /chat/completions": "chat",
    "POST /responses": "responses",
    "POST /responses/compact": "responses",
    "POST /responses/input_tokens": None,
}
# By the endpoint's dialect: each route, with the dialect of its replies, or `None` if it spends nothing.
_ROUTES: dict[Dialect, dict[str, Dialect | None]] = {
    "anthropic": {"POST /messages": "anthropic", "POST /messages/count_tokens": None, **_OF_ANY},
    "chat": _OF_OPENAI | _OF_ANY,
    "responses": _OF_OPENAI | _OF_ANY,
    "gemini": {
        f"POST /models/(?P<model>{_MODEL}):(?:generateContent|streamGenerateContent)": "gemini",
        f"POST /models/{_MODEL}:countTokens": None,
        **_OF_ANY,
    },
}
_QUERIES = {("alt", "sse"), ("beta", "true")}  # Others could change a reply's form, or leave its usage out.

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
# A list of what passes, since a user's own settings can add a login under any name.
_PASSED_HEADERS = re.compile(
    r"accept|user-agent|anthropic-(version|beta)|openai-beta|x-goog-api-client|x-stainless-[a-z-]+|x-app|x-title"
    r"|http-referer|originator|(x-claude-code-|x-)?session[-_](id|affinity)|thread-id|x-client-request-id"
    r"|x-codex-(beta-features|turn-state|turn-metadata|window-id)|x-openai-(subagent|internal-codex-[a-z-]+)"
)


@attrs.frozen
class Target:
    """`dialect` is `None` for a route that spends nothing. `model` is set if the path names it."""

    url: str
    dialect: Dialect | None
    model: str | None


def shows(placeholder: str, target: str, headers: Mapping[str, str]) -> bool:
    offered = [headers[name].rpartition(" ")[2] for name in _KEY_HEADERS if name in headers]
    offered += [value for name, value in parse_qsl(target.partition("?")[2]) if name == "key"]
    return any(hmac.compare_digest(value.encode(), placeholder.encode()) for value in offered)


def target_of(upstream: Route, method: str, target: str) -> Target:
    path, _, query = target.partition("?")
    version = found[0] if (found := re.match(f"{_VERSION}(?=/)", path, re.ASCII)) else ""
    route = path.removeprefix(version)
    for pattern, dialect in _ROUTES[upstream.api].items():
        if found := re.fullmatch(pattern, f"{method} {route}", re.ASCII):
            query = urlencode([pair for pair in parse_qsl(query) if pair in _QUERIES])
            url = base_of(upstream) + route + (f"?{query}" if query else "")
            return Target(url, dialect, found.groupdict().get("model"))
    raise Refusal(404, f"The gateway forwards only model calls in the {upstream.api} dialect, not {method} {path:.200}")


def base_of(upstream: Route) -> str:
    """The URL with a version. OpenAI's clients add none to a base, so there it may stand anywhere in the path."""
    is_openai = upstream.api in ("chat", "responses")
    if re.search(_VERSION + ("(/|$)" if is_openai else "$"), urlsplit(upstream.url).path):
        return upstream.url
    return upstream.url + ("/v1beta" if upstream.api == "gemini" else "/v1")


def headers_for(upstream: Route, headers: Mapping[str, str]) -> dict[str, str]:
    passed = {name: value for name, value in headers.items() if _PASSED_HEADERS.fullmatch(name) and value.isascii()}
    name = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(upstream.api)
    login = {name: upstream.key} if name else {"authorization": f"Bearer {upstream.key}"}
    # A compressor may wait for more input, and so hold a delta back.
    return {**passed, **login, "content-type": "application/json", "accept-encoding": "identity"}
