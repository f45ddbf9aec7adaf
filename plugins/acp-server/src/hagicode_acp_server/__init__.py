"""`hagicode acp PROVIDER`. It is a command, and has no public names."""

__all__: list[str] = []
