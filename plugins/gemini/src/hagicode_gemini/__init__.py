"""The hagicode provider for Gemini CLI."""

from hagicode_gemini._options import GeminiOptions

__all__ = ["GeminiOptions"]
