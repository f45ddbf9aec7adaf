"""How Claude Code reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

import attrs

from hagicode import InvalidOption
from hagicode.plugin import Footprint, Pointing, Route, Routing
from hagicode_claude_code._keys import OTHER_ACCESS
from hagicode_claude_code._options import ClaudeCodeOptions

_NO_TELEMETRY = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
_FAMILIES = ("haiku", "sonnet", "opus", "fable")
_SIDE_MODELS = (
    *(f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL" for family in _FAMILIES),
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
)


def route_variables(route: Route) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": route.url, "ANTHROPIC_API_KEY": route.key, **_NO_TELEMETRY}


def _point(route: Route, options: ClaudeCodeOptions, folder: Path) -> Pointing:
    for name in ("api_key", "base_url"):
        if getattr(options, name) is not None:
            raise InvalidOption(f"`endpoint` takes the place of `{name}`; give only one of them.")
    env = {**dict.fromkeys(OTHER_ACCESS), **_models(options), **route_variables(route)}
    return Pointing(env=env, options={"api_key": route.key, "base_url": route.url})


def _models(options: ClaudeCodeOptions) -> dict[str, str | None]:
    """Inherited names are another endpoint's, and only Anthropic's own is sure to have a Haiku for side calls."""
    is_anthropics = not options.model or options.model.startswith(("claude-", "default", *_FAMILIES))
    models = {"ANTHROPIC_MODEL": None, **dict.fromkeys(_SIDE_MODELS, None if is_anthropics else options.model)}
    return {name: model for name, model in models.items() if name not in options.env}


def _for_running_inside(options: ClaudeCodeOptions) -> ClaudeCodeOptions:
    """Its sandbox cannot start inside another, and it would not ask about commands that are meant for that."""
    args = ["--settings", '{"sandbox":{"enabled":false}}', *options.extra_args]
    return attrs.evolve(options, extra_args=args, env={**_NO_TELEMETRY, **options.env})


ROUTING = Routing(("anthropic",), _point)
FOOTPRINT = Footprint(
    hosts=("api.anthropic.com", "platform.claude.com"),
    login_env=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    login_files=(".claude/.credentials.json",),
    adjust=_for_running_inside,
)
