"""The provider `acp`: any program that speaks the protocol."""

from hagicode.plugin import Command, Provider, hookimpl
from hagicode_acp import AcpOptions, handle_question, map_event, over_acp

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]


@hookimpl
def describe_provider() -> Provider:
    return over_acp(
        Provider(
            name="acp",
            title="Any ACP agent",
            options=AcpOptions,
            capabilities={
                *("questions", "images", "interpret", "usage"),
                *("sessions", "history", "fork", "models"),
            },
            limits={
                "permissions": "They cover what the agent asks about; choose a `mode` in which it asks.",
                "stop_reason": "Several agents end a reply that was cut off or filtered as they end a whole one.",
                "trust_project": "ACP has no such switch; give the agent's own in `extra_args`.",
            },
            caveat="Name the agent with `executable`. What it does not advertise is refused after the handshake.",
        )
    )


@hookimpl
def build_command(options: AcpOptions) -> Command:
    return Command(options.extra_args)
