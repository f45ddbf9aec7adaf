"""How Copilot reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

from hagicode import InvalidOption
from hagicode.plugin import Dialect, Footprint, Pointing, Route, Routing
from hagicode_copilot._command import AMBIENT_TOKENS
from hagicode_copilot._endpoint import ENDPOINT_VARIABLES
from hagicode_copilot._options import CopilotOptions

_DIALECTS: dict[Dialect, dict[str, str]] = {
    "chat": {"provider_type": "openai", "wire_api": "completions"},
    "responses": {"provider_type": "openai", "wire_api": "responses"},
    "anthropic": {"provider_type": "anthropic"},
}


def route_variables(route: Route) -> dict[str, str]:
    """Offline, it does not take the user's login to GitHub. It then insists on a URL and a model as variables."""
    return {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": _base_url(route)}


def _base_url(route: Route) -> str:
    return route.url if route.api == "anthropic" else f"{route.url}/v1"


def _point(route: Route, options: CopilotOptions, folder: Path) -> Pointing:
    for name in ("api_key", "base_url", "provider_type", "wire_api"):
        if getattr(options, name) is not None:
            raise InvalidOption(f"`endpoint` takes the place of `{name}`; give only one of them.")
    # As options they travel on stdin, so commands do not inherit the key.
    given = {"base_url": _base_url(route), "api_key": route.key, **_DIALECTS[route.api]}
    env = {**dict.fromkeys(ENDPOINT_VARIABLES), **route_variables(route), "COPILOT_MODEL": options.model}
    if options.github_token or "COPILOT_OFFLINE" in options.env:
        del env["COPILOT_OFFLINE"]
    return Pointing(env=env, options=given)


ROUTING = Routing(tuple(_DIALECTS), _point, needs_model=True)
FOOTPRINT = Footprint(
    hosts=(
        "api.github.com",
        "api.githubcopilot.com",
        *(f"api.{plan}.githubcopilot.com" for plan in ("individual", "business", "enterprise")),
    ),
    login_env=AMBIENT_TOKENS,
    login_files=(".copilot/config.json",),
)
