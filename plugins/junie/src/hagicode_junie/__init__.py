"""The hagicode provider for Junie."""
