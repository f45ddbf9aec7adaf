"""The file system as the sandbox sees it. Everything keeps its own path."""

import os
from collections.abc import Sequence
from typing import Literal

from hagicode_confine._paths import identity, is_within, is_within_any, parents, trace

Kind = Literal["--ro-bind", "--bind", "--tmpfs", "--proc", "--dev"]


class View:
    """`writable` are the folders whose links the agent can choose. `secret` ones are never shown on the side."""

    def __init__(self, writable: Sequence[str], secret: Sequence[str]) -> None:
        self.writable, self.secret = writable, secret
        self._mounts: dict[str, tuple[Kind, str | None]] = {
            "/proc": ("--proc", None),
            "/dev": ("--dev", None),
            "/tmp": ("--tmpfs", None),
            "/var/tmp": ("--tmpfs", None),
        }
        self._links: dict[str, str] = {}
        for path in writable:
            self._mounts[path] = "--bind", path

    def offer(self, path: str) -> str | None:
        """Shows it read-only, unless the agent had a say in where it leads. Gives where that is."""
        end, links = trace(path)
        if any(is_within_any(step, self.writable) for step in (end, *links)) or not os.path.exists(end):
            return None
        if any(is_within(folder, end) for folder in (*self.secret, "/tmp", "/run", "/etc")):
            return None
        self._links |= links
        self._mounts.setdefault(end, ("--ro-bind", end))
        return end

    def keep_links(self, path: str) -> None:
        self._links |= trace(path)[1]

    def show(self, path: str, source: str | None = None) -> None:
        """Read-only, also inside a writable folder."""
        self._mounts[path] = "--ro-bind", source or path

    def hide(self, folder: str) -> None:
        if folder not in self._mounts and self.shows(folder):
            self._mounts[folder] = "--tmpfs", None

    def add_temporary(self, path: str) -> None:
        if not self.shows(path) and path != "/":
            self._mounts.setdefault(path, ("--tmpfs", None))

    def shows(self, path: str) -> bool:
        """Whether the host's own file is there."""
        return self._mounts.get(path, self._around(path))[1] is not None

    def _around(self, path: str) -> tuple[Kind, str | None]:
        return next((self._mounts[folder] for folder in parents(path) if folder in self._mounts), ("--tmpfs", None))

    def _pin(self) -> None:
        """A folder can be renamed with the mounts in it, and another made in its place; a mount point cannot."""
        for path in list(self._mounts):
            if self._around(path)[0] == "--bind":
                for folder in parents(path):
                    if folder in self._mounts:
                        break
                    self._mounts[folder] = "--bind", folder

    def arguments(self) -> tuple[list[str], dict[str, tuple[int, int]]]:
        """Bubblewrap's, and what must then be found at each path that an agent could tamper with."""
        self._pin()
        words: list[str] = []
        expected = {}
        for path, (kind, source) in sorted(self._mounts.items()):
            if (kind, source) == ("--ro-bind", path) and self._around(path)[0] == "--ro-bind":
                continue
            words += [kind, source, path] if source else [kind, path]
            if source and is_within_any(path, self.writable):
                expected[path] = identity(source) or (0, 0)
        for path, text in self._links.items():
            if not self.shows(path) and not is_within_any(path, ("/proc", "/dev")):
                words += ["--symlink", text, path]
        return [*words, "--remount-ro", "/"], expected
