"""Finds and installs agent skills."""
