"""The hagicode provider for Pi, and Pi's SDK from Python. docs/pi-sdk.md is the guide."""

import importlib
from typing import TYPE_CHECKING

from hagicode_pi._extension import Extension
from hagicode_pi._options import CODING_TOOLS, READ_ONLY_TOOLS, PiOptions
from hagicode_pi._rpc.catalog import RpcCatalog
from hagicode_pi._rpc.driver import RpcDriver
from hagicode_pi._rpc.endpoint import model_provider_for
from hagicode_pi._rpc.mapper import RpcMapper
from hagicode_pi._rpc.options import RpcOptions

if TYPE_CHECKING:
    from hagicode_pi._files.config import PiConfig
    from hagicode_pi._files.context import SessionContext
    from hagicode_pi._files.listing import SessionInfo, list_sessions
    from hagicode_pi._files.resources import ContextFile, PromptTemplate, Skill
    from hagicode_pi._files.session import SessionFile
    from hagicode_pi._files.storage import PiFileError
    from hagicode_pi._sdk.client import BlockingPiClient, PiClient, PiContext
    from hagicode_pi._sdk.commands import PiError

__all__ = [
    "CODING_TOOLS",
    "READ_ONLY_TOOLS",
    "BlockingPiClient",
    "ContextFile",
    "Extension",
    "PiClient",
    "PiConfig",
    "PiContext",
    "PiError",
    "PiFileError",
    "PiOptions",
    "PromptTemplate",
    "RpcCatalog",
    "RpcDriver",
    "RpcMapper",
    "RpcOptions",
    "SessionContext",
    "SessionFile",
    "SessionInfo",
    "Skill",
    "list_sessions",
    "model_provider_for",
]

# Loaded on first use, so that whoever only runs the provider does not pay for the SDK.
_HOMES = {
    "_files.config": ["PiConfig"],
    "_files.context": ["SessionContext"],
    "_files.listing": ["SessionInfo", "list_sessions"],
    "_files.resources": ["ContextFile", "PromptTemplate", "Skill"],
    "_files.session": ["SessionFile"],
    "_files.storage": ["PiFileError"],
    "_sdk.client": ["BlockingPiClient", "PiClient", "PiContext"],
    "_sdk.commands": ["PiError"],
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
