"""Saved conversations and models, through a provider's catalog."""
