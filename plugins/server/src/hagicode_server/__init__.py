"""Agents over HTTP: `hagicode serve`, and an ASGI app to mount in your own."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hagicode_server._server import Server

__all__ = ["Server"]


def __getattr__(name: str) -> Any:
    """`hagicode --help` imports this package, and should not wait for FastAPI."""
    if name != "Server":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hagicode_server._server import Server  # noqa: PLC0415

    return Server
