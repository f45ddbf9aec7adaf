"""The hagicode provider for Junie."""

from hagicode_junie._options import JunieOptions

__all__ = ["JunieOptions"]
