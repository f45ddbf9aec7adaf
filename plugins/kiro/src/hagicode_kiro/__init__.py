"""The hagicode provider for Kiro CLI."""

from hagicode_kiro._options import KiroOptions

__all__ = ["KiroOptions"]
