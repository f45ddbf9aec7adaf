"""`-o [AGENT:]KEY=VALUE`, for a command that runs several providers."""

from collections.abc import Iterable, Sequence
from typing import Any

from hagicode import InvalidOption, Unsupported
from hagicode.plugin import load_provider


def parse_agent_settings(names: Iterable[str], settings: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The options for each of `names`. A setting without an agent is for all, and gives way to one with an agent."""
    try:
        from hagicode_console import parse_settings  # noqa: PLC0415
    except ModuleNotFoundError:
        raise Unsupported("Reading -o needs the console. Install hagicode-fanout[console].") from None
    providers = {name: load_provider(name)[0] for name in names}
    shared: list[str] = []
    own: dict[str, list[str]] = {provider.name: [] for provider in providers.values()}
    for setting in settings:
        if ":" not in setting.partition("=")[0]:
            shared.append(setting)
            continue
        agent, _, rest = setting.partition(":")
        if (name := load_provider(agent)[0].name) not in own:
            raise InvalidOption(f"-o names {agent}, which is not among the agents here: {', '.join(own)}.")
        own[name].append(rest)
    return {name: parse_settings(provider, shared + own[provider.name]) for name, provider in providers.items()}
