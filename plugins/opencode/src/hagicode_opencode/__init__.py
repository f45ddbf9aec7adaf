"""The hagicode provider for OpenCode."""

from hagicode_opencode._options import OpenCodeOptions

__all__ = ["OpenCodeOptions"]
