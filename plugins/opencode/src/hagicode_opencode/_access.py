"""How OpenCode reaches its model: through an endpoint, or with its own login."""

import json
from pathlib import Path

import attrs

from hagicode import InvalidOption
from hagicode.plugin import Dialect, Footprint, Frame, Pointing, Route, Routing, as_dict, as_list, parse_frame
from hagicode_opencode._guard import CONTENT, given_environment, plugin_files
from hagicode_opencode._options import OpenCodeOptions

PROVIDER = "hagicode"
NO_DOWNLOADS = {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD")}
SEES_IMAGES = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
# The built-in client for each dialect, and what it expects at the end of a base URL.
_CLIENTS: dict[Dialect, tuple[str, str]] = {
    "chat": ("@ai-sdk/openai-compatible", "/v1"),
    "anthropic": ("@ai-sdk/anthropic", "/v1"),
    "responses": ("@ai-sdk/openai", "/v1"),
    "gemini": ("@ai-sdk/google", "/v1beta"),
}


def provider_for(route: Route, models: Frame) -> Frame:
    """In the form of 1.x, which 2.x reads too."""
    client, version = _CLIENTS[route.api]
    return {"npm": client, "models": models, "options": {"baseURL": route.url + version, "apiKey": route.key}}


def _point(route: Route, options: OpenCodeOptions, folder: Path) -> Pointing:
    assert options.model  # `needs_model`
    # This variable beats the user's files and the checkout's.
    given = parse_frame(given_environment(options).get(CONTENT) or "{}")
    if not isinstance(given, dict):
        raise InvalidOption(f"With `endpoint`, the variable {CONTENT} must hold a JSON object, without comments.")
    name = f"{PROVIDER}/{options.model}"
    model = SEES_IMAGES | ({"reasoning": True} if options.variant else {})
    config = given | {
        "provider": as_dict(given.get("provider")) | {PROVIDER: provider_for(route, {options.model: model})},
        "enabled_providers": [PROVIDER],
        "model": name,
        "small_model": name,
        "plugin": [*as_list(given.get("plugin")), (folder / "route").as_uri()],
    }
    return Pointing(
        env={CONTENT: json.dumps(config), "OPENCODE_DISABLE_MODELS_FETCH": "1"},
        files=plugin_files("route", "hagicode-route", {"provider": PROVIDER}),
        options={"model": name},
    )


def _adjust(options: OpenCodeOptions) -> OpenCodeOptions:
    """A port that OpenCode chose could not be forwarded to the host."""
    if options.base_url is not None:
        return options
    return attrs.evolve(options, port=options.port or None, env={**NO_DOWNLOADS, **options.env})


ROUTING = Routing(tuple(_CLIENTS), _point, needs_model=True)
FOOTPRINT = Footprint(
    hosts=(
        *("opencode.ai", "api.anthropic.com", "api.openai.com", "auth.openai.com", "chatgpt.com"),
        *("generativelanguage.googleapis.com", "openrouter.ai"),
    ),
    login_env=(
        *("OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"),
        *("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "OPENROUTER_API_KEY"),
    ),
    login_files=(".local/share/opencode/auth.json",),
    adjust=_adjust,
    placeholders=(".opencode/.gitignore",),  # 1.x answers every request with 500 if it cannot write that.
)
