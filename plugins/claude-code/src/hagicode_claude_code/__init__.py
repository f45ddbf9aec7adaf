"""The hagicode provider for Claude Code."""
