"""The hagicode provider for GitHub Copilot CLI."""

from hagicode_copilot._options import CopilotOptions

__all__ = ["CopilotOptions"]
