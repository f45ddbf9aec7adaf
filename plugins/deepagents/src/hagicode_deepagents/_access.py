"""How dcode reaches its model: through an endpoint, or with its own login."""

import json
import os
from pathlib import Path

import attrs

from hagicode.plugin import Dialect, Footprint, Pointing, Route, Routing, refuse_flags
from hagicode.process import resolve_environment
from hagicode_deepagents._options import DeepAgentsOptions

_PREFIX = "DEEPAGENTS_CODE_"  # A variable with it beats the one without.
_ALSO_READ = ("OPENAI_API_BASE", "ANTHROPIC_API_URL", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY")
_CUSTOM_HEADERS = ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS")

# dcode has no second settings layer, and no home of its own to move. Python runs this file as dcode starts.
_AT_THE_START = """\
import os

os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].partition(os.pathsep)[2]
try:
    from deepagents_code import model_config
except ImportError:  # This Python only launches dcode's.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.path.dirname(__file__), os.environ["PYTHONPATH"]]))
else:
    # Neither the user's providers nor their stored keys count, and the model is not saved as their latest.
    model_config.ModelConfig.load = classmethod(lambda cls, *args, **keywords: cls())
    for name in ("apply_stored_credentials", "save_recent_model", "touch_recent_model"):
        setattr(model_config, name, lambda *args, **keywords: False)
"""


@attrs.frozen
class _Vendor:
    name: str
    key_variable: str
    url_variable: str
    path: str = ""


_OPENAI = _Vendor("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1")
_VENDORS: dict[Dialect, _Vendor] = {
    "responses": _OPENAI,
    "chat": _OPENAI,
    "anthropic": _Vendor("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "gemini": _Vendor("google_genai", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
}
_KEYS = tuple(dict.fromkeys(vendor.key_variable for vendor in _VENDORS.values()))
QUIET = {f"{_PREFIX}OFFLINE": "1", f"{_PREFIX}NO_UPDATE_CHECK": "1", f"{_PREFIX}PRICES_AUTO_UPDATE": "0"}


def route_variables(route: Route) -> dict[str, str]:
    vendor = _VENDORS[route.api]
    return {vendor.key_variable: route.key, vendor.url_variable: route.url + vendor.path}


def _point(route: Route, options: DeepAgentsOptions, folder: Path) -> Pointing:
    refuse_flags(options.extra_args, dict.fromkeys(["--model", "-M"], "with `endpoint`, use `model`"))
    vendor = _VENDORS[route.api]
    # A variable that is set, even to nothing, is not taken from a `.env` file. A subagent may name another vendor.
    env = dict.fromkeys([*_KEYS, *_ALSO_READ, *_CUSTOM_HEADERS], "")
    env |= {other.url_variable: route.url + other.path for other in _VENDORS.values()} | route_variables(route)
    env |= {"OPENAI_API_BASE": env["OPENAI_BASE_URL"], "ANTHROPIC_API_URL": env["ANTHROPIC_BASE_URL"]}
    env |= {_PREFIX + name: value for name, value in env.items()}
    inherited = resolve_environment(options.env, inherit=options.inherit_env).get("PYTHONPATH")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), inherited]))
    model = options.model and f"{vendor.name}:{options.model}"
    args = [f"--model={model}"] if model else []
    if vendor is _OPENAI:
        refuse_flags(options.extra_args, {"--model-params": "it chooses the api of `endpoint`"})
        args.append(f"--model-params={json.dumps({'use_responses_api': route.api == 'responses'})}")
    changes = {"model": model, "extra_args": [*args, *options.extra_args]}
    return Pointing(env=env, files={"sitecustomize.py": _AT_THE_START}, options=changes)


def _without_downloads(options: DeepAgentsOptions) -> DeepAgentsOptions:
    return attrs.evolve(options, env={**QUIET, **options.env})


ROUTING = Routing(tuple(_VENDORS), _point)
FOOTPRINT = Footprint(
    hosts=("api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com"),
    login_env=[prefix + name for name in _KEYS for prefix in ("", _PREFIX)],
    login_files=(".deepagents/.state/auth.json", ".deepagents/.env", ".deepagents/config.toml"),
    adjust=_without_downloads,
)
