"""Junie, as `junie --acp=true`. Written from public reports; not run against the real CLI."""

import os
from collections.abc import Awaitable, Callable

import attrs

from hagicode.plugin import (
    Command,
    Frame,
    Install,
    Provider,
    hookimpl,
    refuse_flags,
)
from hagicode_acp import AcpOptions, Quirks, handle_question, map_event, over_acp
from hagicode_junie._options import JunieOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]


def _model_profile(options: JunieOptions) -> str | None:
    """Junie has refused its custom profiles over the protocol, so they go by flag."""
    return options.model if options.model and options.model.startswith("custom:") else None


class Junie(Quirks[JunieOptions]):
    resume_methods = ("session/load",)

    def settings(self) -> AcpOptions:
        return attrs.evolve(
            self.options, effort=None, model=None if _model_profile(self.options) else self.options.model
        )

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        return replayed  # Some versions load any id.


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="junie",
        title="Junie",
        aliases=["junie-cli"],
        executables=["junie", "junie-cli"],
        options=JunieOptions,
        capabilities={
            *("questions", "images", "interpret", "usage"),
            *("sessions", "history", "fork", "models"),
        },
        limits={
            "permissions": "What Junie's own allowlist names runs unasked.",
            "stop_reason": "It is not known whether Junie tells a cut-off reply from a whole one.",
        },
        caveat="Not run against the real CLI.",
        install=Install("manual", ["see JetBrains' own instructions for Junie CLI"]),
        settings_paths=[".junie"],
    )
    return over_acp(provider, Junie)


@hookimpl
def build_command(options: JunieOptions) -> Command:
    if options.must_ask:
        refuse_flags(options.extra_args, {"--brave": 'it needs `permissions="allow"`, and no rules or budget'})
    flags = {"--model": _model_profile(options), "--provider": options.model_provider, "--effort": options.effort}
    args = [f"{flag}={value}" for flag, value in flags.items() if value]
    # Inherited from a host that was itself packaged with jpackage, it misleads Junie's launcher.
    env: dict[str, str | None] = {"_JPACKAGE_LAUNCHER": None}
    if options.auth_token:
        env["JUNIE_API_KEY"] = options.auth_token
    if options.junie_home:
        env["JUNIE_HOME"] = os.path.abspath(os.path.expanduser(options.junie_home))
    return Command(["--acp=true", *args, *options.extra_args], env)
