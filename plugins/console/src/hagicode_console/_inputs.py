"""Reads the input of a tool call, whose shape is each CLI's own."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from hagicode import PermissionRequest

_SHELLS = ("sh", "bash", "zsh", "dash", "pwsh", "powershell")
_TELLING_NAMES = ("file_path", "path", "filePath", "pattern", "query", "url", "question", "description", "prompt")


def _is_system_shell(word: str) -> bool:
    folder, _, name = word.rpartition("/")
    return folder in ("", "/bin", "/usr/bin") and name.removesuffix(".exe") in _SHELLS


def command_in(input: Mapping[str, Any]) -> str | None:
    given = input.get("command", input.get("cmd"))
    command = shlex.join(map(str, given)) if isinstance(given, list) else given
    return without_shell(command) if isinstance(command, str) else None


def without_shell(command: str) -> str:
    """Without the `bash -c` that some CLIs put around it."""
    try:
        words = shlex.split(command) if len(command) < 10_000 else []
    except ValueError:
        return command
    match words:
        case [shell, "-c" | "-lc" | "-Command", inner] if _is_system_shell(shell):
            return inner
    return command


def asks_to_run(request: PermissionRequest, command: str) -> bool:
    """Whether `request` is for exactly `command`, and nothing more."""
    return request.kind == "execute" and command_in(request.input) == command


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Every value that is not empty, as text, with the dotted name of its field."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        for item in value:
            yield from leaves(item, name)
    elif value not in (None, "", []):
        yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def gist(input: Mapping[str, Any], folder: str) -> str:
    """The command, path or query of a call. A path loses the prefix `folder`."""
    fields = {name.rpartition(".")[2]: text for name, text in reversed(list(leaves(input)))}
    telling = command_in(input) or next((fields[name] for name in _TELLING_NAMES if name in fields), None)
    return (telling or " ".join(f"{name}={text}" for name, text in leaves(input))).removeprefix(folder)
