"""The hagicode provider for Codex."""
