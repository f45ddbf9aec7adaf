"""How OMP reaches its model: through an endpoint, or with its own login."""

import json
from pathlib import Path

import attrs

from hagicode.plugin import Footprint, Pointing, Route, Routing, refuse_flags
from hagicode_omp._options import OmpOptions
from hagicode_pi import model_provider_for

LOCAL_SERVERS = ("ollama", "llama.cpp", "lm-studio")  # OMP looks for these at each start.
NO_CLOUD_LOGIN = {"AWS_EC2_METADATA_DISABLED": "true"}
_PROVIDER = "hagicode"
_ROLES = ("default", "smol", "slow", "vision", "plan", "commit", "tiny", "task", "advisor")
_ROLES_WITH_FLAGS = ("smol", "slow", "plan")
_EXTENSION, _OVERLAY = "route.js", "route.yml"


def _point(route: Route, options: OmpOptions, folder: Path) -> Pointing:
    """By an extension, since the only models file is the user's own."""
    model = options.model_at_endpoint()
    refuse_flags(options.extra_args, {f"--{role}": "with `endpoint`, `model` does it" for role in _ROLES_WITH_FLAGS})
    config = {
        "name": _PROVIDER,
        "provider": model_provider_for(route),
        "model": model,
        "thinks": options.thinking not in (None, "off"),
        "localServers": LOCAL_SERVERS,
    }
    overlay = {
        "modelRoles": dict.fromkeys(_ROLES, f"{_PROVIDER}/{model}"),
        "enabledModels": [],
        "retry": {"modelFallback": False},
    }
    script = Path(__file__).with_name("_route.js").read_text(encoding="utf-8")
    return Pointing(
        env={f"PI_{role.upper()}_MODEL": None for role in _ROLES_WITH_FLAGS},
        files={_EXTENSION: f"const config = {json.dumps(config)};\n{script}", _OVERLAY: json.dumps(overlay)},
        options={
            "model": "@default",  # OMP would refuse a name with a colon before it has loaded the extension.
            "extension_paths": [*options.extension_paths, folder / _EXTENSION],
            "extra_args": [*options.extra_args, "--config", str(folder / _OVERLAY)],
        },
    )


def _without_a_cloud(options: OmpOptions) -> OmpOptions:
    return attrs.evolve(options, env={**NO_CLOUD_LOGIN, **options.env})


ROUTING = Routing(("chat", "anthropic", "responses", "gemini"), _point)
FOOTPRINT = Footprint(
    hosts=("api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com", "openrouter.ai"),
    login_env=("ANTHROPIC_API_KEY", "ANTHROPIC_OAUTH_TOKEN", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
    adjust=_without_a_cloud,
)
