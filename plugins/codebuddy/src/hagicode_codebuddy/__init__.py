"""The hagicode provider for CodeBuddy Code."""

from hagicode_codebuddy._options import CodeBuddyOptions

__all__ = ["CodeBuddyOptions"]
