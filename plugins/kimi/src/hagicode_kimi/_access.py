"""How Kimi reaches its model: through an endpoint, or with its own login."""

import contextlib
from pathlib import Path

from hagicode import Unsupported
from hagicode.plugin import Dialect, Footprint, Pointing, Route, Routing
from hagicode.process import resolve_environment
from hagicode_kimi._home import read_config
from hagicode_kimi._options import KimiOptions

# For each dialect, Kimi's type of provider and what it wants after the address.
_PROVIDERS: dict[Dialect, tuple[str, str]] = {
    "chat": ("openai", "/v1"),
    "responses": ("openai_responses", "/v1"),
    "anthropic": ("anthropic", ""),
    "gemini": ("google-genai", ""),
}
_MODEL_OF_THE_VARIABLES = "__kimi_env_model__"


def provider_for(route: Route) -> tuple[str, str, str]:
    """Its type, base URL and key."""
    kind, path = _PROVIDERS[route.api]
    return kind, route.url + path, route.key


def _point(route: Route, options: KimiOptions, folder: Path) -> Pointing:
    with contextlib.suppress(OSError, ValueError):  # Kimi reports that itself.
        config = read_config(resolve_environment(options.env, inherit=options.inherit_env), options)
        if config.get("secondary_model"):
            raise Unsupported(
                "With `secondary_model` in its config.toml, Kimi's subagents would go past `endpoint`. "
                "Take that out, or set KIMI_CODE_HOME in `env` to another folder."
            )
    kind, url, key = provider_for(route)
    env = {
        "KIMI_MODEL_NAME": options.model,
        "KIMI_MODEL_PROVIDER_TYPE": kind,
        "KIMI_MODEL_BASE_URL": url,
        "KIMI_MODEL_API_KEY": key,
        "KIMI_CODE_CUSTOM_HEADERS": None,
        # It would ask the user's providers for their models, and write the answer into config.toml.
        "KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0",
        "KIMI_CODE_MODEL_CATALOG_REFRESH_INTERVAL_MS": "0",
    }
    # A resumed conversation would keep the model that it had.
    return Pointing(env=env, options={"model": _MODEL_OF_THE_VARIABLES})


ROUTING = Routing(tuple(_PROVIDERS), _point, needs_model=True)
FOOTPRINT = Footprint(
    hosts=("api.kimi.com", "api.kimi.ai", "auth.kimi.com", "auth.kimi.ai", "api.moonshot.ai", "api.moonshot.cn"),
    login_env=[f"KIMI_MODEL_{name}" for name in ("NAME", "API_KEY", "BASE_URL", "PROVIDER_TYPE")],
    placeholders=(".git",),  # It would take an empty folder for a repository, and then edit unasked.
    login_files=(".kimi-code/config.toml", ".kimi-code/credentials"),
)
