"""Qoder CLI, as `qodercli --acp`. It needs a login, so only its handshake was run for real."""

from hagicode.plugin import Command, Install, Provider, hookimpl, refuse_flags
from hagicode_acp import Quirks, handle_question, map_event, over_acp
from hagicode_qodercli._options import QoderCliOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_MODE_FLAGS = ["--yolo", "--dangerously-skip-permissions", "--permission-mode"]


class QoderCli(Quirks[QoderCliOptions]):
    def __init__(self, options: QoderCliOptions) -> None:
        super().__init__(options)
        unattended = ("yolo", "bypass_permissions", "bypassPermissions")
        self.modes = ("default",) if options.must_ask else unattended


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="qodercli",
        title="Qoder CLI",
        executables=["qodercli", "qoder"],
        options=QoderCliOptions,
        capabilities={
            *("system_prompt", "trust_project", "questions", "images", "interpret", "usage"),
            *("sessions", "history", "fork", "models"),
        },
        limits={
            "system_prompt": "It goes on the command line, which limits its length.",
            "stop_reason": "It is not known whether Qoder tells a cut-off reply from a whole one.",
        },
        caveat="Not run against the real CLI, apart from the handshake and the login error.",
        install=Install("npm", ["@qoder-ai/qodercli@1.1.52"], "1.1.52"),
        settings_paths=[".qoder", ".mcp.json"],
    )
    return over_acp(provider, QoderCli)


@hookimpl
def build_command(options: QoderCliOptions) -> Command:
    refuse_flags(options.extra_args, dict.fromkeys(_MODE_FLAGS, "use `permissions` or `mode`"))
    args = ["--acp", f"--permission-mode={'default' if options.must_ask else 'bypass_permissions'}"]
    if options.system_prompt:
        args.append(f"--append-system-prompt={options.system_prompt}")
    if options.trust_project is not None:
        args.append(f"--setting-sources={'user,project,local' if options.trust_project else 'user'}")
    env = {"QODER_PERSONAL_ACCESS_TOKEN": options.auth_token} if options.auth_token else {}
    return Command([*args, *options.extra_args], env)
