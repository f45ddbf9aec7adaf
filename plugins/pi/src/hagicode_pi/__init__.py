"""The hagicode provider for Pi."""
