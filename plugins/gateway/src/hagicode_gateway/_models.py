"""The models that an endpoint lists."""

from urllib.parse import urlencode

import anyio

from hagicode import ModelInfo, Options, Result, TurnError, TurnFailed
from hagicode.plugin import Frame, Route, as_dict, as_dicts, as_str, kind_of_status, parse_frame
from hagicode_gateway._routes import base_of
from hagicode_gateway._server import Refusal
from hagicode_gateway._upstream import Upstream, reaching

_MOST_PAGES, _MOST_BYTES = 100, 16 << 20
_HAS_NO_LIST = (404, 405, 501)


async def models_of(options: Options) -> list[ModelInfo]:
    """Where the endpoint keeps no list, the configured model."""
    endpoint, seconds = options.plugin_options["endpoint"], options.timeout or options.start_timeout
    async with reaching(Route(endpoint.url, endpoint.key, endpoint.api)) as upstream:
        try:
            with anyio.fail_after(seconds):
                return await _listed(upstream) or [ModelInfo(id) for id in [options.model] if id]
        except TimeoutError:
            error = TurnError("timeout", f"The endpoint {endpoint.url} listed no models in {seconds:g} s.")
        except Refusal as refusal:
            error = TurnError(kind_of_status(refusal.status), str(refusal))
    raise TurnFailed(Result(status="failed", error=error))


async def _listed(upstream: Upstream) -> list[ModelInfo]:
    found: list[ModelInfo] = []
    query: dict[str, str] = {}
    for _ in range(_MOST_PAGES):
        page = await _page(upstream, query)
        for model in as_dicts(page.get("data") or page.get("models")):
            if id := as_str(model.get("id")) or as_str(model.get("name")).removeprefix("models/"):
                found.append(ModelInfo(id, as_str(model.get("display_name") or model.get("displayName"))))
        last = as_str(page.get("last_id")) if page.get("has_more") else ""
        token = as_str(page.get("nextPageToken"))
        if not (query := {"after_id": last} if last else {"pageToken": token} if token else {}):
            break
    return found


async def _page(upstream: Upstream, query: dict[str, str]) -> Frame:
    route, body = upstream.route, bytearray()
    url = f"{base_of(route)}/models" + (f"?{urlencode(query)}" if query else "")
    headers = {"anthropic-version": "2023-06-01"} if route.api == "anthropic" else {}
    async with upstream.call("GET", url, headers, b"") as reply:
        async for data in reply.body:
            body += data
            if len(body) > _MOST_BYTES:
                raise Refusal(502, f"The endpoint {route.url} lists over {_MOST_BYTES >> 20} MiB of models.")
    text = body.decode(errors="replace")
    if reply.status >= 300 and reply.status not in _HAS_NO_LIST:
        raise Refusal(reply.status, f"The endpoint {route.url} did not list its models ({reply.status}): {text:.300}")
    return as_dict(parse_frame(text)) if reply.status < 300 else {}
