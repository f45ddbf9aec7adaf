"""How Codex reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

import attrs

from hagicode import InvalidOption, Unsupported
from hagicode.plugin import Footprint, Pointing, Route, Routing
from hagicode_codex._config import nested
from hagicode_codex._options import CodexOptions, ConfinedOptions

_ENDPOINT_KEYS = ("model_provider", "model_providers", "openai_base_url")
_NO_ANALYTICS = ("-c", "analytics.enabled=false")
_NO_CATALOGS = ("-c", "features.plugins=false", "-c", "features.apps=false")  # It fetches them at each start.


def base_url(route: Route) -> str:
    return f"{route.url}/v1"


def _point(route: Route, options: CodexOptions, folder: Path) -> Pointing:
    given = [f"`{name}`" for name in ("api_key", "base_url") if getattr(options, name) is not None]
    given += [f"{key!r} in `config`" for key in _ENDPOINT_KEYS if key in nested(options.config)]
    if given:
        raise InvalidOption(f"`endpoint` takes the place of {given[0]}; give only one of them.")
    args = [*_NO_ANALYTICS, *options.extra_args]
    return Pointing(options={"base_url": base_url(route), "api_key": route.key, "extra_args": args})


def _without_its_sandbox(options: CodexOptions) -> CodexOptions:
    """That cannot start inside another. The policies that count on it give way to the one that asks about all."""
    if options.sandbox == "read-only" and (
        options.ask_always or options.approval_policy == "never" or not options.must_ask
    ):
        raise Unsupported(
            'Codex cannot keep `sandbox` "read-only" when it is confined, and the workspace would be writable. '
            'Leave `sandbox` out, and give rules="read-only".'
        )
    return attrs.evolve(
        ConfinedOptions(**attrs.asdict(options, recurse=False)),
        sandbox=options.sandbox if options.sandbox == "danger-full-access" else None,
        approval_policy=None if options.must_ask else options.approval_policy,
        extra_args=[*_NO_ANALYTICS, *_NO_CATALOGS, *options.extra_args],
    )


ROUTING = Routing(("responses",), _point)
FOOTPRINT = Footprint(
    hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
    login_files=(".codex/auth.json",),
    adjust=_without_its_sandbox,
)
