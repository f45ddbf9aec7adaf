"""Python tools and typed results. This plugin makes `tools=` and `output=` work; there is nothing to import."""

__all__: list[str] = []
