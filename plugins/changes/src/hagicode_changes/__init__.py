"""A diff and an undo for every turn of a hagicode agent."""

__all__: list[str] = []
