"""Turns options into the settings of a Codex thread."""

import os
from typing import Any

from hagicode import McpServer, Unsupported
from hagicode.plugin import HOST_SERVER, as_dict, as_str
from hagicode_codex._options import CodexOptions

_ENDPOINT = "hagicode"
_OPENAI_URL = "https://api.openai.com/v1"
_CREDENTIAL_KEYS = ("env_key", "experimental_bearer_token", "auth", "requires_openai_auth")
_HOST_TOOL_SECONDS = 24 * 3600  # The turn's own timeout is the limit.

_BASE_CONFIG = {
    "features.default_mode_request_user_input": True,
    "suppress_unstable_features_warning": True,
    "features.goals": False,  # With a goal, Codex starts turns that nobody asked for.
}


def thread_settings(options: CodexOptions, user_config: dict[str, Any]) -> dict[str, Any]:
    """The parameters that `thread/start` and `thread/resume` share. `user_config` is what `config/read` gave."""
    config: dict[str, Any] = dict(_BASE_CONFIG)
    settings = {
        "approvalPolicy": options.approval_policy,
        "approvalsReviewer": "user",  # The user's config may have a model approve requests.
        "sandbox": _sandbox(options),
        "model": options.model,
        "developerInstructions": options.system_prompt,
    }
    if options.effort:
        config["model_reasoning_effort"] = options.effort
    if options.additional_directories:
        config["sandbox_workspace_write.writable_roots"] = [
            os.path.realpath(options.workdir / os.path.expanduser(folder)) for folder in options.additional_directories
        ]
    if options.mcp_servers:
        config["mcp_servers"] = {name: _mcp_entry(name, server) for name, server in options.mcp_servers.items()}
    if options.trust_project is not None:
        config["projects"] = _trust(options)
    if options.api_key or options.base_url:
        settings["modelProvider"] = _ENDPOINT
        config[f"model_providers.{_ENDPOINT}"] = _endpoint(options, user_config)
    given = {name: value for name, value in settings.items() if value is not None}
    return {**given, "config": {**config, **options.config}}


def _sandbox(options: CodexOptions) -> str:
    if options.sandbox:
        return options.sandbox
    if options.permissions == "allow":
        return "danger-full-access"
    # Under the other policies Codex does not ask about what the sandbox lets through.
    return "workspace-write" if options.approval_policy == "untrusted" else "read-only"


def _trust(options: CodexOptions) -> dict[str, Any]:
    level = {"trust_level": "trusted" if options.trust_project else "untrusted"}
    return {str(folder): level for folder in (options.workdir, *options.workdir.parents)}


def _mcp_entry(name: str, server: McpServer) -> dict[str, Any]:
    if server.type == "sse":
        raise Unsupported(f"codex cannot use the MCP server {name!r}: it speaks stdio and http, but not sse.")
    entry: dict[str, Any] = {"required": True}  # Or a turn could start without its tools.
    if server.command:
        entry |= {"command": server.command, "args": list(server.args), "env": dict(server.env)}
    else:
        entry |= {"url": server.url, "http_headers": dict(server.headers)}
    if name == HOST_SERVER:
        entry |= {"default_tools_approval_mode": "approve", "tool_timeout_sec": _HOST_TOOL_SECONDS}
    return entry


def _endpoint(options: CodexOptions, user_config: dict[str, Any]) -> dict[str, Any]:
    """A key alone goes where Codex's own requests would. A URL alone gets none of the user's credentials."""
    endpoint = {"name": "OpenAI", "base_url": as_str(user_config.get("openai_base_url")) or _OPENAI_URL}
    if options.base_url:
        endpoint = {"name": _ENDPOINT, "base_url": options.base_url}
    else:
        chosen = as_dict(as_dict(user_config.get("model_providers")).get(as_str(user_config.get("model_provider"))))
        endpoint |= {key: value for key, value in chosen.items() if value is not None and key not in _CREDENTIAL_KEYS}
    if options.api_key:
        endpoint["experimental_bearer_token"] = options.api_key.strip()  # Not a variable, which commands could read.
    return endpoint
