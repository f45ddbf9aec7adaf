"""Fills in what a provider left out of a call or a request, so that one written for an older release has it too."""

import os
from typing import TypeVar

import attrs

from hagicode._events import PermissionRequest, ToolCall
from hagicode._options import Options

_Intent = TypeVar("_Intent", ToolCall, PermissionRequest)


def completed(intent: _Intent, options: Options) -> _Intent:
    command, cwd, url = intent.command, intent.cwd, intent.url
    if intent.kind == "execute" and command is None and isinstance(given := intent.input.get("command"), str):
        command = given
    if intent.kind == "execute" or cwd is not None:
        cwd = os.path.join(str(options.cwd), os.path.expanduser(cwd)) if cwd else str(options.cwd)
    paths = intent.paths
    if isinstance(intent, ToolCall) and not paths:
        paths = tuple(change.path for change in intent.changes)
    uses_network = intent.uses_network or url is not None
    return attrs.evolve(intent, command=command, cwd=cwd, paths=paths, uses_network=uses_network)
