"""Paths as OpenCode's rules see them."""

import os
from pathlib import Path


def from_root(path: str, root: str) -> str:
    """One on another drive stays absolute, as in Node."""
    return os.path.relpath(path, root) if Path(path).drive.lower() in ("", Path(root).drive.lower()) else path
