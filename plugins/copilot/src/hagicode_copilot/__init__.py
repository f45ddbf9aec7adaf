"""The hagicode provider for GitHub Copilot CLI."""
