"""How Pi reaches its model: through an endpoint, or with its own login."""

import json
from pathlib import Path

import attrs

from hagicode.plugin import Footprint, Pointing, Route, Routing
from hagicode_pi._options import PiOptions
from hagicode_pi._rpc.endpoint import APIS, model_provider_for

QUIET = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
_PROVIDER = "hagicode"
_EXTENSION = "route.js"


def _point(route: Route, options: PiOptions, folder: Path) -> Pointing:
    """By an extension, since the only models file is the user's own."""
    model = options.model_at_endpoint()
    config = {
        "name": _PROVIDER,
        "provider": model_provider_for(route),
        "model": model,
        "thinks": options.thinking not in (None, "off"),
    }
    script = Path(__file__).with_name("_route.js").read_text(encoding="utf-8")
    return Pointing(
        files={_EXTENSION: f"const config = {json.dumps(config)};\n{script}"},
        options={
            "model_provider": _PROVIDER,
            "model": f"{_PROVIDER}/{model}",
            "extension_paths": [*options.extension_paths, folder / _EXTENSION],
        },
    )


def _quiet(options: PiOptions) -> PiOptions:
    return attrs.evolve(options, env={**QUIET, **options.env})


ROUTING = Routing(tuple(APIS), _point)
FOOTPRINT = Footprint(
    hosts=(
        *("api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com"),
        *("generativelanguage.googleapis.com", "openrouter.ai"),
    ),
    login_env=(
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
        *("OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
    ),
    login_files=(".pi/agent/auth.json",),
    adjust=_quiet,
)
