"""The Agent Client Protocol, version 1: the provider `acp`, and what other providers need to build on it."""

from hagicode_acp._catalog import AcpCatalog
from hagicode_acp._mapper import map_event
from hagicode_acp._options import AcpOptions
from hagicode_acp._provider import over_acp
from hagicode_acp._quirks import Ending, Quirks, Tool
from hagicode_acp._requests import handle_question
from hagicode_acp._wire import ACP_VERSION, STOP_REASONS

__all__ = [
    "ACP_VERSION",
    "STOP_REASONS",
    "AcpCatalog",
    "AcpOptions",
    "Ending",
    "Quirks",
    "Tool",
    "handle_question",
    "map_event",
    "over_acp",
]
