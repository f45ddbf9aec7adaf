"""The hagicode provider for Hermes Agent."""

from hagicode_hermes._options import HermesOptions

__all__ = ["HermesOptions"]
