"""The hagicode provider for Hermes."""
