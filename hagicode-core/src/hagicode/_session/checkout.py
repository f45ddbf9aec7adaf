"""Warns when a CLI is about to run a checkout's own code, and the caller has not said whether to trust it."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from hagicode._contract.provider import Provider
from hagicode._options import Options

_MOST_BYTES = 1024 * 1024
_MOST_NAMED = 5


def trust_warnings(provider: Provider, options: Options) -> list[str]:
    if options.trust_project is not None or not provider.project_code:
        return []
    found = list(dict.fromkeys(_running_files(provider, options)))
    if not found:
        return []
    named = ", ".join(found[:_MOST_NAMED]) + (" and more" if len(found) > _MOST_NAMED else "")
    if "trust_project" in provider.capabilities:
        remedy = "Pass trust_project=False (--no-trust-project) to ignore them, or True if you trust them."
    else:
        remedy = "It has no switch to ignore them."
    return [f"{provider.name} runs the checkout's own hooks, plugins or MCP servers, unasked: {named}. {remedy}"]


def _running_files(provider: Provider, options: Options) -> Iterator[str]:
    workdir = str(options.cwd)
    home = options.env.get("HOME") or os.path.expanduser("~")
    for folder in _up_to_the_repository(workdir):
        for pattern, sign in provider.project_code.items():
            for name in sorted(glob.glob(pattern, root_dir=folder, include_hidden=True)):
                path = os.path.join(folder, name)
                if folder != os.path.realpath(home) and _holds(path, sign):  # The home's are the user's own.
                    yield os.path.relpath(path, workdir)


def _up_to_the_repository(workdir: str) -> list[str]:
    folders = [workdir]
    while not os.path.exists(os.path.join(folders[-1], ".git")):
        if (parent := os.path.dirname(folders[-1])) == folders[-1]:
            return [workdir]
        folders.append(parent)
    return folders


def _holds(path: str, sign: str) -> bool:
    if not sign:
        return True
    try:
        if not os.path.isfile(path):
            return False
        return os.path.getsize(path) > _MOST_BYTES or bool(re.search(sign.encode(), Path(path).read_bytes()))
    except OSError:
        return False
