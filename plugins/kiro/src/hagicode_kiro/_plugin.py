"""Kiro CLI, as `kiro-cli acp`. Written from public reports; not run against the real CLI."""

import attrs

from hagicode.plugin import Command, Install, Provider, hookimpl, refuse_flags
from hagicode_acp import AcpOptions, Quirks, handle_question, map_event, over_acp
from hagicode_kiro._options import KiroOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]


class Kiro(Quirks[KiroOptions]):
    def __init__(self, options: KiroOptions) -> None:
        super().__init__(options)
        self.login_method = options.bootstrap_method or self.login_method

    def settings(self) -> AcpOptions:
        return attrs.evolve(self.options, effort=None)  # Engine v2 has no config options, so it goes by flag.


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="kiro",
        title="Kiro CLI",
        aliases=["kiro-cli"],
        executables=["kiro-cli"],
        options=KiroOptions,
        capabilities={
            *("questions", "images", "interpret", "usage"),
            *("sessions", "history", "fork", "models"),
        },
        limits={
            "permissions": "Tools that the Kiro agent's own settings trust run unasked.",
            "stop_reason": "It is not known whether Kiro tells a cut-off reply from a whole one.",
        },
        caveat="Not run against the real CLI.",
        install=Install("manual", ["see Kiro's own instructions for kiro-cli"]),
        settings_paths=[".kiro", ".amazonq"],
    )
    return over_acp(provider, Kiro)


@hookimpl
def build_command(options: KiroOptions) -> Command:
    if options.must_ask:
        refuse_flags(options.extra_args, dict.fromkeys(["--trust-all-tools", "-a"], "use `permissions`"))
    flags = {"--agent": options.agent, "--agent-engine": options.engine, "--effort": options.effort}
    args = [f"{flag}={value}" for flag, value in flags.items() if value]
    env = {"KIRO_API_KEY": options.auth_token} if options.auth_token else {}
    return Command(["acp", *args, *options.extra_args], env)
