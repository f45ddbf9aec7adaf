"""The hagicode provider for Qoder CLI."""

from hagicode_qodercli._options import QoderCliOptions

__all__ = ["QoderCliOptions"]
