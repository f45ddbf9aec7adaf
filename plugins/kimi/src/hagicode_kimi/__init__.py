"""The hagicode provider for Kimi Code."""
