"""Finds Git repositories and reads their state, without changing them. docs/git.md is the guide."""

from hagicode_git._discovery import DEFAULT_SKIP, find_repositories
from hagicode_git._inspection import inspect_repository, scan
from hagicode_git._state import BrokenRepository, Remote, Repository

__all__ = [
    "DEFAULT_SKIP",
    "BrokenRepository",
    "Remote",
    "Repository",
    "find_repositories",
    "inspect_repository",
    "scan",
]
