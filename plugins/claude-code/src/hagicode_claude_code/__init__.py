"""The hagicode provider for Claude Code."""

from hagicode_claude_code._options import ClaudeCodeOptions

__all__ = ["ClaudeCodeOptions"]
