"""A proxy that keeps the model's key in the host, and reads true usage and stop reasons."""

__all__: list[str] = []
