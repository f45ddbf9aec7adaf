"""How Dsh reaches its model: through an endpoint, or with its own login."""

import json
import os
from pathlib import Path

import attrs

from hagicode import InvalidOption
from hagicode.plugin import Dialect, Footprint, Frame, Pointing, Route, Routing
from hagicode.process import resolve_environment
from hagicode_dsh._options import DshOptions

_KEY = "HAGICODE_ENDPOINT_KEY"  # No key that the user has stored has this name.
_DEFAULT_MODEL = "deepseek-v4-flash"
_PROTOCOLS: dict[Dialect, tuple[str, str]] = {
    "anthropic": ("anthropic-messages", ""),
    "chat": ("openai-completions", "/v1"),
    "responses": ("openai-responses", "/v1"),
}


def route_variables(route: Route) -> dict[str, str]:
    return {"DEEPSEEK_BASE_URL": route.url, "DEEPSEEK_API_KEY": route.key}


def _point(route: Route, options: DshOptions, folder: Path) -> Pointing:
    if options.model is None and route.api != "anthropic":
        raise InvalidOption(f"dsh has no default model for an `endpoint` whose api is {route.api}. Give `model`.")
    model = options.model or _DEFAULT_MODEL
    provider, adapters = _adapters(route, model)
    patch = [
        *adapters,
        {"id": "llm-deepseek-account", "disabled": True},
        *({"id": id, "config": {"provider": provider, "model": model}} for id in ("acp", "agent-default-model")),
        {"id": "web-search-deepseek", "config": {"apiKeyEnv": _KEY, "baseURL": f"{route.url}/v1"}},
        {"id": "web-deepseek-api", "config": {"apiKeyEnv": _KEY, "baseURL": f"{route.url}/v1/tools"}},
    ]
    args = [*options.extra_args, "--patch", str(folder / "patch.yml")]  # The last one wins.
    return Pointing(
        env={_KEY: route.key, **route_variables(route), **_home_variable(options)},
        files={"patch.yml": json.dumps(patch)},
        options={"model_provider": provider, "model": model, "extra_args": args},
    )


def _adapters(route: Route, model: str) -> tuple[str, list[Frame]]:
    """The provider's name, and the entries that leave no other. DeepSeek's own adapter suits only its own models."""
    protocol, path = _PROTOCOLS[route.api]
    reach = {"apiKeyEnv": _KEY, "baseURL": route.url + path, "models": [{"id": model}]}
    is_native = route.api == "anthropic" and model.startswith("deepseek")
    providers = {} if is_native else {"hagicode": {**reach, "api": protocol}}
    return "deepseek-official" if is_native else "hagicode", [
        {"id": "llm-deepseek", "disabled": not is_native, "config": reach},
        {"id": "llm-pi-ai", "disabled": is_native, "config": {"providers": providers}},
    ]


def _home_variable(options: DshOptions) -> dict[str, str]:
    """The Python build does not start without it."""
    env = resolve_environment(options.env, inherit=options.inherit_env)
    home = env.get("USERPROFILE" if os.name == "nt" else "HOME") or os.path.expanduser("~")
    return {"DSH_HOME": env.get("DSH_HOME") or os.path.join(home, ".dsh")}


def _inside(options: DshOptions) -> DshOptions:
    return attrs.evolve(options, env={**options.env, **_home_variable(options)})


ROUTING = Routing(tuple(_PROTOCOLS), _point, replaces=("model_provider",))
FOOTPRINT = Footprint(
    hosts=("api.deepseek.com",),
    login_env=("DEEPSEEK_API_KEY",),
    login_files=(".dsh/.credentials.yaml", ".dsh/.env"),
    adjust=_inside,
)
