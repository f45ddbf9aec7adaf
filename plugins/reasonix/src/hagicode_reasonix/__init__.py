"""The hagicode provider for Reasonix."""
