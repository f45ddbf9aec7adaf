"""Turns options into the settings of a Codex thread."""

import os
from pathlib import Path
from typing import Any

from hagicode import Unsupported
from hagicode.plugin import HOST_SERVER, as_dict, as_str
from hagicode_codex._config import Table, merged, nested
from hagicode_codex._options import CodexOptions, ConfinedOptions
from hagicode_codex._profile import PROFILE, denies_paths, profile_for, users_profile

OWN_ENDPOINT = "hagicode"
_OPENAI_URL = "https://api.openai.com/v1"
_CREDENTIAL_KEYS = ("env_key", "experimental_bearer_token", "auth", "requires_openai_auth")
_CONFINING = ("read-only", "workspace-write")
_HOST_TOOL_SECONDS = 24 * 3600  # The turn's own timeout is the limit.

_BASE_CONFIG = {
    "features.default_mode_request_user_input": True,
    "suppress_unstable_features_warning": True,
    "features.goals": False,  # With a goal, Codex starts turns that nobody asked for.
    "features.code_mode_interrupt": True,  # Or scripts would outlive an interrupt.
}
# Codex cannot ask about these, so under `ask_always` the model does without them.
_SWITCHED_OFF = {
    "web_search": "disabled",
    "features.view_image": False,
    "features.image_generation": False,
    "features.unified_exec_tty": False,  # Without a terminal, nothing can be typed into a running command.
}


def thread_settings(options: CodexOptions, user_config: Table) -> Table:
    """The parameters that `thread/start` and `thread/resume` share."""
    config: Table = dict(_BASE_CONFIG)
    settings = {
        "approvalPolicy": _approval_policy(options),
        "approvalsReviewer": "user",  # The user's config may have a model approve requests.
        "model": options.model,
        "developerInstructions": options.system_prompt,
    }
    if "allow_login_shell" not in user_config:  # Its profile would reset PATH, and so lose an active virtualenv.
        config["allow_login_shell"] = False
    if options.effort:
        config["model_reasoning_effort"] = options.effort
    if options.extra_directories:
        config["sandbox_workspace_write.writable_roots"] = _extra_directories(options)
    if options.mcp_servers:
        config["mcp_servers"] = {name: _mcp_entry(name, options) for name in options.mcp_servers}
    if options.trust_project is not None:
        config["projects"] = _trust(options)
    if options.api_key or options.base_url:
        # Codex would merge ours with a user's entry of the same name, and so send that one's key.
        is_taken = OWN_ENDPOINT in as_dict(user_config.get("model_providers"))
        settings["modelProvider"] = name = PROFILE if is_taken else OWN_ENDPOINT
        config[f"model_providers.{name}"] = _endpoint(options, user_config)
    config |= options.config
    if (profile := profile_of(options, user_config)) is None:
        settings["sandbox"] = sandbox_of(options)
    else:
        settings["permissions"], config[f"permissions.{PROFILE}"] = PROFILE, profile
    if options.ask_always:
        config = merged(nested(config), nested(_SWITCHED_OFF))
        servers = as_dict(merged(user_config, config).get("mcp_servers"))
        config = merged(config, {"mcp_servers": {name: _always_asking(entry) for name, entry in servers.items()}})
    given = {name: value for name, value in settings.items() if value is not None}
    return {**given, "config": config}


def turn_settings(options: CodexOptions, thread: Table) -> Table:
    """Codex takes "no sandbox" as leave to search the live web. "External" confines as little, and does not."""
    is_our_choice = options.sandbox is None and thread.get("sandbox") == "danger-full-access"
    return {"sandboxPolicy": {"type": "externalSandbox", "networkAccess": "enabled"}} if is_our_choice else {}


def refuse_what_would_not_ask(options: CodexOptions) -> None:
    need = "Rules, budgets and `ask_always` need Codex to ask about every call"
    if options.approval_policy not in (None, "untrusted"):
        raise Unsupported(f"{need}, and `approval_policy` {options.approval_policy!r} stops that. Leave it out.")
    given = nested(options.config)
    for key, off in _SWITCHED_OFF.items():
        if merged(given, nested({key: off})) != merged(nested({key: off}), given):
            raise Unsupported(f"{need}, and it cannot ask about what {key!r} allows. Take that out of `config`.")


def _extra_directories(options: CodexOptions) -> list[str]:
    return [os.path.realpath(options.workdir / os.path.expanduser(folder)) for folder in options.extra_directories]


def _approval_policy(options: CodexOptions) -> str:
    # An approved command may leave the sandbox, so approving everything would undo one that the caller chose.
    confined = not options.must_ask and options.sandbox in _CONFINING
    return options.approval_policy or ("never" if confined else "untrusted")


def sandbox_of(options: CodexOptions) -> str:
    if options.sandbox:
        return options.sandbox
    # Where the host decides, a sandbox would only make approved commands fail: no network, no commits.
    if not options.must_ask or _approval_policy(options) == "untrusted":
        return "danger-full-access"
    return "read-only"  # The other policies do not ask about what the sandbox lets through.


def is_sealed(options: CodexOptions) -> bool:
    """Under `ask_always` an approval may stand for permissions="allow", so it must not lift the caller's sandbox."""
    return options.ask_always and options.sandbox in _CONFINING


def profile_of(options: CodexOptions, user_config: Table) -> Table | None:
    """`None` where one of Codex's plain sandboxes says it all. Its own CLI resumes only those without a flag."""
    extra = {"sandbox_workspace_write": {"writable_roots": _extra_directories(options)}}
    config = merged(user_config, extra if options.extra_directories else {}, nested(options.config))
    if isinstance(options, ConfinedOptions):
        if denies_paths(as_dict(users_profile(config).get("filesystem"))):
            raise Unsupported(
                f"Codex's profile {config['default_permissions']!r} denies paths, and only its own sandbox can keep "
                "that, which cannot start when Codex is confined. Take out `default_permissions`, or `confine`."
            )
        return None
    if not is_sealed(options) and not users_profile(config):
        return None
    return profile_for(sandbox_of(options), config, is_sealed=is_sealed(options))


def _always_asking(server: object) -> Table:
    tools = {tool: {"approval_mode": "prompt"} for tool in as_dict(as_dict(server).get("tools"))}
    return {"default_tools_approval_mode": "prompt", "tools": tools}


def _trust(options: CodexOptions) -> dict[str, Any]:
    level = {"trust_level": "trusted" if options.trust_project else "untrusted"}
    # Codex reads the settings of parent folders too, and looks up the trust of each by itself.
    parents = [folder for folder in options.workdir.parents if _may_hold_settings(folder / ".codex")]
    return {str(folder): level for folder in (options.workdir, *parents)}


def _may_hold_settings(folder: Path) -> bool:
    """Any Codex's sandbox puts an empty one into /tmp while a command runs, which must not upset a replay."""
    try:
        return bool(os.listdir(folder))
    except OSError:
        return os.path.isdir(folder)


def _mcp_entry(name: str, options: CodexOptions) -> dict[str, Any]:
    server = options.mcp_servers[name]
    entry: dict[str, Any] = {"required": True}  # Or a turn could start without its tools.
    if server.command:
        entry |= {"command": server.command, "args": list(server.args), "env": dict(server.env)}
    else:
        entry |= {"url": server.url, "http_headers": dict(server.headers)}
    if name == HOST_SERVER:
        entry["tool_timeout_sec"] = _HOST_TOOL_SECONDS
    elif server.timeout:
        entry["tool_timeout_sec"] = server.timeout
    if name == HOST_SERVER or not options.must_ask:
        entry["default_tools_approval_mode"] = "approve"  # The policy "never" refuses a call that would be asked about.
    elif _approval_policy(options) != "never":
        entry["default_tools_approval_mode"] = "prompt"  # Or a tool that calls itself read-only would run unasked.
    return entry


def _endpoint(options: CodexOptions, user_config: dict[str, Any]) -> dict[str, Any]:
    """A key alone goes where Codex's own requests would. A URL alone gets none of the user's credentials."""
    endpoint = {"name": "OpenAI", "base_url": as_str(user_config.get("openai_base_url")) or _OPENAI_URL}
    if options.base_url:
        endpoint = {"name": OWN_ENDPOINT, "base_url": options.base_url}
    else:
        chosen = as_dict(as_dict(user_config.get("model_providers")).get(as_str(user_config.get("model_provider"))))
        endpoint |= {key: value for key, value in chosen.items() if value is not None and key not in _CREDENTIAL_KEYS}
    if options.api_key:
        endpoint["experimental_bearer_token"] = options.api_key.strip()  # Not a variable, which commands could read.
    return endpoint
