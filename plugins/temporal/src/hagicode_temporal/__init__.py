"""Runs hagicode turns on Temporal workers."""
