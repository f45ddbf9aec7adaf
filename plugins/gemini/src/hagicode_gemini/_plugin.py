"""Gemini CLI, as `gemini --acp`."""

import os
from pathlib import Path

from hagicode import Unsupported
from hagicode.plugin import Command, Install, Provider, hookimpl, refuse_flags
from hagicode_acp import handle_question, map_event, over_acp
from hagicode_gemini._access import ENDPOINT, FOOTPRINT, KEY, LOGINS_BY_KEY, ROUTING
from hagicode_gemini._catalog import GeminiCatalog
from hagicode_gemini._offline import offline
from hagicode_gemini._options import GeminiOptions
from hagicode_gemini._policy import FOLDER, policy_files
from hagicode_gemini._quirks import Gemini
from hagicode_gemini._settings import Settings
from hagicode_gemini._user_rules import UserRules

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_DEBUG_LOG = "GEMINI_DEBUG_LOG_FILE"


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="gemini",
        title="Gemini CLI",
        aliases=["gemini-cli"],
        executables=["gemini"],
        options=GeminiOptions,
        capabilities={
            *("trust_project", "images", "interpret", "usage", "live_usage"),
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "permissions": "What the user's own rules allow runs unasked, as do commands that Gemini deems safe, "
            "of which `grep -R` reads through a link that leaves the folder. "
            "A `Deny` message does not reach the model.",
            "live_cost": "Gemini reports no cost.",
            "mcp_servers": "They need `trust_project=True`.",
            "tools": "They need `trust_project=True`, and Gemini ends a call after 10 minutes.",
            "questions": "Gemini offers its model no question tool over ACP.",
            "interpret": "Commands run, but `@path` stays text.",
            "stop_reason": "Gemini gives no sign that a reply with some text was cut off or filtered.",
        },
        install=Install("npm", ["@google/gemini-cli@0.72.0"], "0.72.0"),
        unasked={
            "edit": "writing a plan into its own folder, in the mode plan",
            "mcp": "the tools of servers that the user's settings mark with `trust`",
        },
        settings_paths=[".gemini", ".env"],
        maps_stderr=True,
        catalog=GeminiCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
    )
    return over_acp(provider, Gemini)


def _key_variables(options: GeminiOptions, settings: Settings) -> dict[str, str]:
    if not options.auth_token:
        return {}
    login = settings.get("security.auth.selectedType")
    if login and login not in LOGINS_BY_KEY and not options.auth_method:
        raise Unsupported(
            f"Gemini's settings choose the login {login!r}, which it would use in place of `auth_token`. Set "
            "GEMINI_CLI_HOME in `env` to another folder, or pass auth_method='gemini-api-key' to replace that login."
        )
    # A variable that is set, even to nothing, is not taken from a `.env` file.
    return {KEY: options.auth_token, ENDPOINT: settings.env.get(ENDPOINT, "")}


@hookimpl
def build_command(options: GeminiOptions, scratch: Path) -> Command:
    refuse_flags(options.extra_args, dict.fromkeys(["--yolo", "-y", "--approval-mode"], "use `permissions` or `mode`"))
    if options.ask_always:
        refuse_flags(options.extra_args, dict.fromkeys(["--allowed-tools", "--allowedTools"], "use an `allow` rule"))
    if options.mcp_servers and not options.trust_project:
        raise Unsupported(
            "Gemini drops `mcp_servers` and `tools` in a folder that it does not trust. "
            "Pass `trust_project=True` if the folder's own hooks and settings may run too."
        )
    settings = Settings(options)
    env = _key_variables(options, settings)
    if options.trust_project is not None:
        env["GEMINI_CLI_TRUST_WORKSPACE"] = str(options.trust_project).lower()
    if options.mcp_servers and os.name == "posix" and _DEBUG_LOG not in {*settings.env, *options.env}:
        env[_DEBUG_LOG] = "/dev/stderr"  # Only this log tells of an MCP server that did not start.
    if not options.must_ask:
        return Command(["--acp", *options.extra_args], env)
    if "," in str(scratch):
        raise Unsupported(f"Gemini cannot read a policy from a path with a comma, as in {scratch}. Set another TMPDIR.")
    files = policy_files(options, UserRules(options, settings))
    return Command(["--acp", f"--policy={scratch / FOLDER}", *options.extra_args], env, files)
