"""The hagicode provider for OpenCode."""
