"""Runs any hagicode agent inside bubblewrap."""

__all__: list[str] = []
