"""The hagicode provider for Gemini CLI."""
