"""Every session loads this module, so the libraries are imported only when an option needs them."""
# ruff: noqa: PLC0415

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from hagicode import McpServer
from hagicode.plugin import HostTool, OutputType, hookimpl


@hookimpl(trylast=True)
def describe_tools(functions: Sequence[Callable[..., Any]]) -> Sequence[HostTool]:
    from hagicode_tools._functions import host_tools

    return host_tools(functions)


@hookimpl(trylast=True)
def serve_tools(tools: Sequence[HostTool]) -> AbstractAsyncContextManager[McpServer]:
    from hagicode_tools._server import serve

    return serve(tools)


@hookimpl(trylast=True)
def describe_output(output: Any) -> OutputType:
    from hagicode_tools._output import TypedOutput

    return TypedOutput(output)
