"""The hagicode provider for Kimi Code."""

from hagicode_kimi._options import KimiOptions

__all__ = ["KimiOptions"]
