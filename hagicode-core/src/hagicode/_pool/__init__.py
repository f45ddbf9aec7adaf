"""Warm sessions, kept by key."""
