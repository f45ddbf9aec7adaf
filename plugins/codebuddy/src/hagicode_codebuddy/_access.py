"""How CodeBuddy reaches its model: through an endpoint, or with its own login."""

import json
from pathlib import Path

import attrs

from hagicode import InvalidOption
from hagicode.plugin import Dialect, Footprint, Pointing, Route, Routing
from hagicode_codebuddy._options import CodeBuddyOptions
from hagicode_codebuddy._settings import NO_SANDBOX, settings_with

_APIS: dict[Dialect, tuple[str, str]] = {
    "chat": ("openai-completions", "chat/completions"),
    "responses": ("openai-responses", "responses"),
}
_MODELS = ("MODEL", "SMALL_FAST_MODEL", "BIG_SLOW_MODEL", "CODE_SUBAGENT_MODEL")
# Empty and not unset, so that a checkout's files cannot fill them in.
_OTHER_ACCESS = ("CODEBUDDY_AUTH_TOKEN", "CODEBUDDY_CUSTOM_HEADERS", "CODEBUDDY_API_KEY_DISABLED")
_SWITCHES = (
    "CODEBUDDY_API_KEY_HELPER_DISABLED",
    "CODEBUDDY_DISABLE_CUSTOM_MODELS_FILE",  # A model in models.json has a URL and a key of its own.
    "CODEBUDDY_REMOTE_CONFIG_DISABLED",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)


def route_variables(route: Route) -> dict[str, str]:
    return {"CODEBUDDY_BASE_URL": f"{route.url}/v1", "CODEBUDDY_API_KEY": route.key}


def _point(route: Route, options: CodeBuddyOptions, folder: Path) -> Pointing:
    for name in ("auth_token", "auth_method"):
        if getattr(options, name) is not None:
            raise InvalidOption(f"`endpoint` takes the place of `{name}`; give only one of them.")
    if not (model := options.model or options.env.get("CODEBUDDY_MODEL")):
        raise InvalidOption("With `endpoint`, give `model`: only CodeBuddy's own service knows its default.")
    env = {
        **route_variables(route),
        **dict.fromkeys(_OTHER_ACCESS, ""),
        **dict.fromkeys(_SWITCHES, "1"),
        **{f"CODEBUDDY_{name}": model for name in _MODELS},
    }
    # Only a listed model can choose its dialect, and only its own URL beats the setting `endpoint`.
    api, path = _APIS[route.api]
    entry = {"id": model, "name": model, "api": api, "url": f"{route.url}/v1/{path}"}
    entry_can = {"supportsToolCall": True, "supportsImages": True, "supportsReasoning": options.effort is not None}
    env["ACC_PRODUCT_CONFIG_V3"] = json.dumps({"models": [entry | entry_can]})
    args = [*options.extra_args, f"--settings={folder / 'settings.json'}"]
    return Pointing(
        env=env,
        files={"settings.json": json.dumps(settings_with(env, options))},
        options={"auth_token": route.key, "model": model, "unlisted_model": True, "extra_args": args},
    )


ROUTING = Routing(tuple(_APIS), _point)
FOOTPRINT = Footprint(
    hosts=("www.codebuddy.ai", "copilot.tencent.com"),
    login_env=("CODEBUDDY_API_KEY", "CODEBUDDY_AUTH_TOKEN", "CODEBUDDY_INTERNET_ENVIRONMENT"),
    login_files=(".local/share/CodeBuddyExtension/Data/Public/auth/Tencent-Cloud.coding-copilot.info",),
    adjust=lambda options: attrs.evolve(options, extra_args=[NO_SANDBOX, *options.extra_args]),
)
