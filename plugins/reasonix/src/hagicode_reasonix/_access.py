"""How Reasonix reaches its model: through an endpoint, or with its own login."""

import os
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from hagicode import InvalidOption
from hagicode.plugin import Dialect, Footprint, Frame, Pointing, Route, Routing, as_dict
from hagicode.process import resolve_environment
from hagicode_reasonix._options import ReasonixOptions

_NAME, _KEY = "hagicode", "HAGICODE_ENDPOINT_KEY"
_KINDS: dict[Dialect, tuple[str, str]] = {
    "chat": ("openai", "/v1"),
    "anthropic": ("anthropic", ""),
    "responses": ("responses", "/v1"),
}
_KEPT = ("settings.json", "skills", "commands")


def provider_for(route: Route, key_variable: str) -> Frame:
    kind, path = _KINDS[route.api]
    return {"kind": kind, "base_url": route.url + path, "api_key_env": key_variable}


def _point(route: Route, options: ReasonixOptions, folder: Path) -> Pointing:
    """It takes providers only from its home, so it gets a stand-in for that, with the user's other settings."""
    env = resolve_environment(options.env, inherit=options.inherit_env)
    usual = Path(env.get("APPDATA", ""), "reasonix") if os.name == "nt" else Path(env.get("HOME", "~"), ".reasonix")
    home, model = Path(env.get("REASONIX_HOME") or usual).expanduser(), f"{_NAME}/{options.model}"
    config = _without_models(_read(home / "config.toml"))
    config["agent"] = _without_models(as_dict(config.get("agent")))
    config["default_model"] = model
    config["providers"] = [{"name": _NAME, **provider_for(route, _KEY), "models": [options.model]}]
    for name in _KEPT:
        if (home / name).exists():
            (folder / name).symlink_to(home / name)
    return Pointing(
        env={"REASONIX_HOME": str(folder), "REASONIX_STATE_HOME": env.get("REASONIX_STATE_HOME") or str(home)},
        files={"config.toml": tomlkit.dumps(config), ".env": f"{_KEY}={route.key}\n"},
        options={"model": model},
    )


def _read(path: Path) -> Frame:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise InvalidOption(f"{path} cannot be read, so its rules would not hold with `endpoint`: {error}") from None


def _without_models(table: Frame) -> dict[str, Any]:
    return {key: value for key, value in table.items() if not key.lower().endswith(("_model", "_models", "providers"))}


ROUTING = Routing(tuple(_KINDS), _point, needs_model=True)
FOOTPRINT = Footprint(
    hosts=("api.deepseek.com",),
    login_env=("DEEPSEEK_API_KEY",),
    login_files=(".reasonix/.env", ".reasonix/config.toml"),
)
