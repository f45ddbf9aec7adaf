"""The hagicode provider for Qoder CLI."""
