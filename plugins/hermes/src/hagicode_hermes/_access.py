"""How Hermes reaches its model: through an endpoint, or with its own login."""

from pathlib import Path

import attrs

from hagicode import Unsupported
from hagicode.plugin import Dialect, Footprint, Frame, Pointing, Route, Routing
from hagicode_hermes._managed import VARIABLE, is_managed, managed_files
from hagicode_hermes._options import HermesOptions

ROUTED = "custom:hagicode"
_MODES: dict[Dialect, str] = {"chat": "chat_completions", "responses": "codex_responses"}
_SIDE_TASKS = """approval background_review compression curator goal_judge kanban_decomposer mcp memory_query_rewrite
    moa_aggregator moa_reference monitor profile_describer skills_hub title_generation triage_specifier tts_audio_tags
    vision web_extract"""
_UNSET = dict.fromkeys(["model", "base_url", "api_key", "api_mode"], "")


def reach(route: Route) -> Frame:
    return {"base_url": f"{route.url}/v1", "api_key": route.key}


def _point(route: Route, options: HermesOptions, folder: Path) -> Pointing:
    if is_managed(options):
        raise Unsupported(
            f"`endpoint` needs Hermes's managed settings, and an administrator's are in place ({VARIABLE} or "
            "/etc/hermes). Leave it out, or choose another provider."
        )
    endpoint = {**reach(route), "api_mode": _MODES[route.api]}
    # Tables are merged with the user's, key by key. Any other value replaces theirs.
    side_task: dict[str, object] = {**_UNSET, "provider": ROUTED, "model": options.model, "fallback_chain": []}
    config = {
        "providers": {"hagicode": endpoint},
        "model": {**endpoint, "provider": ROUTED, "default": options.model, "default_headers": "", "extra_headers": ""},
        "auxiliary": dict.fromkeys(_SIDE_TASKS.split(), side_task),
        "delegation": {**_UNSET, "provider": ""},
        "fallback_providers": [],
        "fallback_model": [],
        "security": {"allow_lazy_installs": False},
    }
    # A conversation keeps its first address, until it is given a provider of another name than "custom".
    model = f"{ROUTED}:{options.model}" if options.resume else None
    return Pointing(
        env={VARIABLE: str(folder)},
        files=managed_files(options, config),
        options={"model": model, "unlisted_model": True},
    )


def _without_downloads(options: HermesOptions) -> HermesOptions:
    return attrs.evolve(options, env={"HERMES_DISABLE_LAZY_INSTALLS": "1", **options.env})


ROUTING = Routing(tuple(_MODES), _point, needs_model=True)
FOOTPRINT = Footprint(
    hosts=("inference-api.nousresearch.com", "portal.nousresearch.com", "openrouter.ai"),
    login_env=("OPENROUTER_API_KEY",),
    login_files=(".hermes/auth.json", ".hermes/.env", ".hermes/config.yaml"),
    adjust=_without_downloads,
)
