"""Writes a session's traffic to a transcript."""

import json
import os
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hagicode import InvalidOption
from hagicode.plugin import Launch, Tap, hookimpl
from hagicode_testing._transcript import FORMAT, VERSION, places

_FROM_THE_CLI = ("out", "err", "noise", "response")
_SECRET_FIELD = re.compile(r"(api_?key|token|secret|password|authorization|cookie)$", re.IGNORECASE)


def _is_secret(key: str, value: Any) -> bool:
    """A CLI may report keys from its own settings, which the host never knew."""
    return isinstance(value, str) and len(value) >= 6 and bool(_SECRET_FIELD.search(key))


def _without_server_keys(value: Any, room: int = 200) -> Any:
    """A CLI that reports its settings shows its MCP servers' variables and headers, and any of those may be a key."""
    if isinstance(value, list) and room:
        return [_without_server_keys(item, room - 1) for item in value]
    if not isinstance(value, dict) or not room:
        return value
    tables = [name for name in ("env", "http_headers") if isinstance(value.get(name), dict)]
    masked = {name: dict.fromkeys(value[name], "<secret>") for name in tables}
    return {key: _without_server_keys(item, room - 1) for key, item in value.items()} | masked


def _rewritten(value: Any, rewrite: Callable[[str], str], room: int = 200) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, dict):
        items = {key: "<secret>" if _is_secret(key, item) else item for key, item in value.items()}
        return {rewrite(key): _rewritten(item, rewrite, room - 1) for key, item in items.items()} if room else None
    if isinstance(value, list | tuple):
        return [_rewritten(item, rewrite, room - 1) for item in value] if room else None
    return value


class Recorder:
    """A plugin, for `plugins=`. Keys become `<secret>`, and paths of this machine become `<cwd>`, `<home>` and so on.

    With `clip`, any longer string from the CLI, such as its system prompt, is left out.
    """

    def __init__(self, path: str | os.PathLike[str], *, clip: int | None = None) -> None:
        self._path, self._clip, self._processes = Path(path), clip, 0
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()
        except OSError as error:
            raise InvalidOption(f"The transcript {path} cannot be written: {error.strerror}.") from None

    @hookimpl
    def tap_wire(self, launch: Launch) -> Tap:
        if not self._processes:  # Not sooner: a run that fails to start must not cost the previous recording.
            self._begin(launch.provider)
        process = self._processes
        self._processes += 1
        executable = launch.argv[0] if launch.argv else None
        paths = places(launch.cwd, launch.scratch, launch.env, executable)
        names = {path: name for name, path in reversed(paths.items())}
        known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        any_path = re.compile(rf"(?!(?<=<)/\w+>)(?:{known})(?!\w)")  # A closing tag can look like a short home.
        unfinished_line, hostname = "", socket.gethostname()

        def anonymous(text: str) -> str:
            if text == hostname:
                return "<hostname>"
            for secret in launch.secrets:
                text = text.replace(secret, "<secret>")
            return any_path.sub(lambda match: names[match[0]], text)

        def clipped(text: str) -> str:
            return "<clipped>" if self._clip and len(text) > self._clip else anonymous(text)

        def write(direction: str, data: Any) -> None:
            is_the_clis = direction in _FROM_THE_CLI
            data = _rewritten(_without_server_keys(data), clipped) if is_the_clis else _rewritten(data, anonymous)
            self._write({"process": process, "dir": direction, "data": data})

        def tap(direction: str, data: Any) -> None:
            nonlocal unfinished_line
            if direction == "err":  # Whole lines only, so that no read cuts a key in two.
                *lines, unfinished_line = (unfinished_line + data).split("\n")
                for line in lines:
                    write("err", line)
                return
            if direction == "exit" and unfinished_line:
                write("err", unfinished_line)
            write(direction, data)

        write("start", {"program": Path(executable).name if executable else None, "args": launch.argv[1:]})
        return tap

    def _begin(self, provider: str) -> None:
        self._write({"format": FORMAT, "version": VERSION, "provider": provider}, mode="w")

    def _note_file(self, name: str) -> None:
        """Says that the agent has created `name` in its folder by now. A replay creates it at the same point."""
        self._write({"process": self._processes - 1, "dir": "file", "data": name})

    def _write(self, entry: dict[str, Any], mode: str = "a") -> None:
        with self._path.open(mode, encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(entry, separators=(",", ":")) + "\n")
