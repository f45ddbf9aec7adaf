"""The hagicode provider for Dsh, the DeepSeek Harness."""

from hagicode_dsh._options import DshOptions

__all__ = ["DshOptions"]
