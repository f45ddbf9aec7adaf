"""The hagicode provider for Reasonix."""

from hagicode_reasonix._options import ReasonixOptions

__all__ = ["ReasonixOptions"]
