"""The hagicode provider for DeepAgents."""
