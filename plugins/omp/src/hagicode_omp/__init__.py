"""The hagicode provider for OMP."""
