"""The hagicode provider for Kiro."""
