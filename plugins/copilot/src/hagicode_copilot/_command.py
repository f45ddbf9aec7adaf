"""The command line and environment of Copilot's server."""

import os

from hagicode.plugin import Command, refuse_flags
from hagicode_copilot._options import CopilotOptions

_TOKEN_VARIABLE = "COPILOT_SDK_AUTH_TOKEN"
AMBIENT_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")

# The server either does not start with these, or starts and ignores them, which is worse for a --deny-tool.
_REFUSED = {
    "it starts another mode than the server": "-p --prompt -i --interactive --acp --connect --environment-host "
    "--fleet -h --help -v --version",
    "hagicode sets up the server's transport": "--headless --server --stdio --port --host --output-format --stream",
    "use `resume` or `session_id`": "-r --resume --continue --session-id",
    "use `permissions` or `on_permission`": "--allow-all --yolo --allow-all-tools --allow-all-paths --allow-all-urls "
    "--allow-tool --deny-tool --allow-url --deny-url",
    "use `available_tools` or `excluded_tools`": "--available-tools --excluded-tools --no-ask-user",
    "use `allowed_paths`": "--add-dir",
    "use `cwd`": "-C",
    "use `model`": "--model",
    "use `effort`": "--reasoning-effort",
    "use `images`": "--attachment",
    "use `trust_project`": "--trust-folder",
    "the server ignores it": "--no-custom-instructions",
}


def server_command(options: CopilotOptions) -> Command:
    refuse_flags(options.extra_args, {flag: reason for reason, flags in _REFUSED.items() for flag in flags.split()})
    args = ["--headless", "--no-auto-update", "--stdio"]
    env: dict[str, str | None] = {}
    if options.github_token:
        args += ["--auth-token-env", _TOKEN_VARIABLE, f"--secret-env-vars={_TOKEN_VARIABLE}"]
        env[_TOKEN_VARIABLE] = options.github_token.strip()
    if options.github_token or options.auth_source == "token":
        args.append("--no-auto-login")
    if options.auth_source == "login":
        env |= dict.fromkeys(AMBIENT_TOKENS)
    if options.config_dir:
        env["COPILOT_HOME"] = os.path.realpath(options.workdir / os.path.expanduser(options.config_dir))
    return Command([*args, *options.extra_args], env)
