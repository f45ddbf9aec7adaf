"""A file-backed prompt catalog."""
