"""Turns options into the settings of a Codex thread."""

import os
from typing import Any

from hagicode.plugin import HOST_SERVER, as_dict, as_str
from hagicode_codex._options import CodexOptions

OWN_ENDPOINT = "hagicode"
_OPENAI_URL = "https://api.openai.com/v1"
_CREDENTIAL_KEYS = ("env_key", "experimental_bearer_token", "auth", "requires_openai_auth")
_HOST_TOOL_SECONDS = 24 * 3600  # The turn's own timeout is the limit.

_BASE_CONFIG = {
    "features.default_mode_request_user_input": True,
    "suppress_unstable_features_warning": True,
    "features.goals": False,  # With a goal, Codex starts turns that nobody asked for.
    "features.code_mode_interrupt": True,  # Or scripts would outlive an interrupt.
}


def thread_settings(options: CodexOptions, user_config: dict[str, Any]) -> dict[str, Any]:
    """The parameters that `thread/start` and `thread/resume` share. `user_config` is what `config/read` gave."""
    config: dict[str, Any] = dict(_BASE_CONFIG)
    settings = {
        "approvalPolicy": _approval_policy(options),
        "approvalsReviewer": "user",  # The user's config may have a model approve requests.
        "sandbox": sandbox_of(options),
        "model": options.model,
        "developerInstructions": options.system_prompt,
    }
    if options.effort:
        config["model_reasoning_effort"] = options.effort
    if options.extra_directories:
        config["sandbox_workspace_write.writable_roots"] = [
            os.path.realpath(options.workdir / os.path.expanduser(folder)) for folder in options.extra_directories
        ]
    if options.mcp_servers:
        config["mcp_servers"] = {name: _mcp_entry(name, options) for name in options.mcp_servers}
    if options.trust_project is not None:
        config["projects"] = _trust(options)
    if options.api_key or options.base_url:
        settings["modelProvider"] = OWN_ENDPOINT
        config[f"model_providers.{OWN_ENDPOINT}"] = _endpoint(options, user_config)
    given = {name: value for name, value in settings.items() if value is not None}
    return {**given, "config": {**config, **options.config}}


def _approval_policy(options: CodexOptions) -> str:
    # An approved command may leave the sandbox, so approving everything would undo one that the caller chose.
    confined = options.permissions == "allow" and options.sandbox in ("read-only", "workspace-write")
    return options.approval_policy or ("never" if confined else "untrusted")


def sandbox_of(options: CodexOptions) -> str:
    if options.sandbox:
        return options.sandbox
    # Where the host decides, a sandbox would only make approved commands fail: no network, no commits.
    if options.permissions == "allow" or _approval_policy(options) == "untrusted":
        return "danger-full-access"
    return "read-only"  # The other policies do not ask about what the sandbox lets through.


def _trust(options: CodexOptions) -> dict[str, Any]:
    level = {"trust_level": "trusted" if options.trust_project else "untrusted"}
    # Codex reads the settings of parent folders too, and looks up the trust of each by itself.
    parents = [folder for folder in options.workdir.parents if os.path.isdir(folder / ".codex")]
    return {str(folder): level for folder in (options.workdir, *parents)}


def _mcp_entry(name: str, options: CodexOptions) -> dict[str, Any]:
    server = options.mcp_servers[name]
    entry: dict[str, Any] = {"required": True}  # Or a turn could start without its tools.
    if server.command:
        entry |= {"command": server.command, "args": list(server.args), "env": dict(server.env)}
    else:
        entry |= {"url": server.url, "http_headers": dict(server.headers)}
    if name == HOST_SERVER:
        entry["tool_timeout_sec"] = _HOST_TOOL_SECONDS
    if name == HOST_SERVER or options.permissions == "allow":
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
