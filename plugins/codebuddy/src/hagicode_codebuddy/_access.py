"""How CodeBuddy reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

from hagicode import InvalidOption
from hagicode.plugin import Footprint, Pointing, Route, Routing
from hagicode_codebuddy._options import CodeBuddyOptions


def route_variables(route: Route) -> dict[str, str]:
    return {"CODEBUDDY_BASE_URL": f"{route.url}/v1", "CODEBUDDY_API_KEY": route.key}


def _point(route: Route, options: CodeBuddyOptions, folder: Path) -> Pointing:
    for name in ("auth_token", "auth_method"):
        if getattr(options, name) is not None:
            raise InvalidOption(f"`endpoint` takes the place of `{name}`; give only one of them.")
    env = {"CODEBUDDY_AUTH_TOKEN": None, "CODEBUDDY_CUSTOM_HEADERS": None, **route_variables(route)}
    return Pointing(env=env, options={"auth_token": route.key, "unlisted_model": True})


ROUTING = Routing(("chat",), _point)
FOOTPRINT = Footprint(
    hosts=("www.codebuddy.ai", "copilot.tencent.com"),
    login_env=("CODEBUDDY_API_KEY", "CODEBUDDY_AUTH_TOKEN", "CODEBUDDY_INTERNET_ENVIRONMENT"),
)
