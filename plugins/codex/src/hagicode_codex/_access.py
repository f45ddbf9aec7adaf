"""How Codex reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

import attrs

from hagicode import InvalidOption, Unsupported
from hagicode.plugin import Footprint, Pointing, Route, Routing
from hagicode_codex._config import nested
from hagicode_codex._options import CodexOptions

_ENDPOINT_KEYS = ("model_provider", "model_providers", "openai_base_url")


def base_url(route: Route) -> str:
    return f"{route.url}/v1"


def _point(route: Route, options: CodexOptions, folder: Path) -> Pointing:
    given = [f"`{name}`" for name in ("api_key", "base_url") if getattr(options, name) is not None]
    given += [f"{key!r} in `config`" for key in _ENDPOINT_KEYS if key in nested(options.config)]
    if given:
        raise InvalidOption(f"`endpoint` takes the place of {given[0]}; give only one of them.")
    return Pointing(options={"base_url": base_url(route), "api_key": route.key})


def _without_its_sandbox(options: CodexOptions) -> CodexOptions:
    """That cannot start inside another. The policies that count on it give way to the one that asks about all."""
    if options.sandbox == "read-only" and (options.ask_always or not options.must_ask):
        raise Unsupported(
            'Codex cannot keep `sandbox` "read-only" when it is confined, and the workspace would be writable. '
            'Leave `sandbox` out, and give rules="read-only".'
        )
    sandbox = options.sandbox if options.sandbox == "danger-full-access" else None
    policy = None if options.must_ask else options.approval_policy
    return attrs.evolve(options, sandbox=sandbox, approval_policy=policy)


ROUTING = Routing(("responses",), _point)
FOOTPRINT = Footprint(
    hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
    login_files=(".codex/auth.json",),
    adjust=_without_its_sandbox,
)
