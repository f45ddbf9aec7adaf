"""Finds and inspects Git repositories."""
