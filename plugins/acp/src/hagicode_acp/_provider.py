import functools
from typing import Any

import attrs

from hagicode.plugin import Capability, Provider
from hagicode_acp._catalog import AcpCatalog
from hagicode_acp._driver import AcpDriver
from hagicode_acp._options import AcpOptions
from hagicode_acp._quirks import Quirks
from hagicode_acp._state import State

_ALWAYS: set[Capability] = {"model", "resume", "permissions", "mcp_servers", "tools", "thoughts"}
_NOT_IN_THE_PROTOCOL = {
    "system_prompt": "ACP has no system prompt; put the text in the prompt, or in the agent's instruction file.",
    "session_id": "An ACP agent chooses the id of a new conversation itself.",
    "rewrite_input": "ACP lets a client allow or refuse a call, but not change it.",
    "export": "ACP has no call to export or import a conversation.",
    "steer": "ACP takes one prompt at a time.",
}


def _new_state(quirks: type[Quirks[Any]], options: AcpOptions) -> State:
    return State(options, quirks(options))


def over_acp(provider: Provider, quirks: type[Quirks[Any]] = Quirks) -> Provider:
    """`provider`, speaking ACP. It gains the capabilities model, resume, permissions, mcp_servers, tools and thoughts.

    Its `options` must derive from `AcpOptions`.
    """
    if not issubclass(provider.options, AcpOptions):
        raise TypeError(f"the options class of {provider.name} must derive from AcpOptions")
    capabilities = provider.capabilities | _ALWAYS
    missing = {name: reason for name, reason in _NOT_IN_THE_PROTOCOL.items() if name not in capabilities}
    return attrs.evolve(
        provider,
        capabilities=capabilities,
        limits={**missing, **provider.limits},
        driver=AcpDriver,
        catalog=provider.catalog or AcpCatalog,
        state=functools.partial(_new_state, quirks),
    )
