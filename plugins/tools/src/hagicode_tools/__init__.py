"""Python tools and typed results for hagicode agents."""
