"""The hagicode provider for Deep Agents Code."""

from hagicode_deepagents._options import DeepAgentsOptions

__all__ = ["DeepAgentsOptions"]
