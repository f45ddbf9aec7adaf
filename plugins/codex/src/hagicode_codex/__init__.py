"""The hagicode provider for Codex."""

from hagicode_codex._options import CodexOptions

__all__ = ["CodexOptions"]
