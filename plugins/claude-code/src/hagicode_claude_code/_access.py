"""How Claude Code reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

from hagicode import InvalidOption
from hagicode.plugin import Footprint, Pointing, Route, Routing
from hagicode_claude_code._keys import OTHER_ACCESS
from hagicode_claude_code._options import ClaudeCodeOptions

_FAMILIES = ("haiku", "sonnet", "opus")
_SIDE_MODELS = (
    *(f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL" for family in _FAMILIES),
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
)


def route_variables(route: Route) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": route.url,
        "ANTHROPIC_API_KEY": route.key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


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


ROUTING = Routing(("anthropic",), _point)
FOOTPRINT = Footprint(
    hosts=("api.anthropic.com", "platform.claude.com"),
    login_env=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    login_files=(".claude/.credentials.json",),
)
