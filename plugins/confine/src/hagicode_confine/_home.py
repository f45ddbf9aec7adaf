"""The private home. The agent writes it, so the host follows no link in it and takes only tokens out of it."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hagicode import InvalidOption
from hagicode_confine._layout import Layout
from hagicode_confine._paths import children, is_within_any, opened_parent, read_plain, replace_file
from hagicode_confine._store import key_of

_CACHES = frozenset({"node_modules", "site-packages", ".cache", ".npm", ".bun", ".cargo", ".m2", ".gradle", "go"})
_IS_RENEWED = re.compile(r"token|expir|refresh|^access$", re.IGNORECASE)
_IS_NOT_RENEWED = re.compile(r"ur[il]|endpoint|command|helper|path|file", re.IGNORECASE)
_TOKEN = re.compile(r"\w[\w.~+/=:-]*", re.ASCII)


def open_home(layout: Layout, workspace: str, *, must_be_clean: bool) -> None:
    home = layout.private_home
    os.makedirs(home, 0o700, exist_ok=True)
    mark = os.path.join(layout.store, "held-a-login", key_of(home))
    if layout.takes_login and not is_within_any(home, [layout.store]):
        replace_file(mark, b"")
    elif must_be_clean and os.path.exists(mark) and children(home):
        raise InvalidOption(
            f"`confine`: {home} has held a login, of which the agent may have kept a copy. "
            "With `endpoint`, use another `home`."
        )
    cut_links(home, workspace)


def cut_links(home: str, workspace: str) -> None:
    """Providers read the CLI's files from outside, where a link could lead them to what the agent cannot see."""
    for link in _links_under(home, workspace):
        end = os.path.realpath(link)
        is_program = os.path.isfile(end) and os.access(end, os.X_OK)
        if not is_program and not is_within_any(end, (home, workspace, "/usr")):
            with contextlib.suppress(OSError), opened_parent(link) as (folder, name):
                os.unlink(name, dir_fd=folder)


def _links_under(home: str, workspace: str) -> Iterator[str]:
    folders = [home]
    while folders:
        for entry in children(folders.pop()):
            if entry.is_symlink():
                yield entry.path
            elif entry.is_dir() and entry.name not in _CACHES and entry.path != workspace:
                folders.append(entry.path)


class Login:
    """Copies of the CLI's login files. A refresh makes the old token worthless, so the new one is carried back."""

    def __init__(self, layout: Layout, names: Sequence[str]) -> None:
        self._pairs = [
            (os.path.realpath(os.path.join(layout.user_home, name)), os.path.join(layout.private_home, name))
            for name in (names if layout.takes_login else ())
            for name in _files_of(layout.user_home, name)
        ]
        self._agreed: dict[str, bytes] = {}

    def lend(self) -> None:
        for real, copy in self._pairs:
            try:
                if (content := read_plain(real)) is None:
                    with contextlib.suppress(OSError), opened_parent(copy) as (folder, name):
                        os.unlink(name, dir_fd=folder)  # The user has logged out.
                    continue
                self._agreed[real] = content
                if _is_newer(copy, real) and _is_refresh(content, _read(copy)):
                    continue  # By another session, or by one whose host was killed.
                replace_file(copy, content)
            except OSError as error:
                raise InvalidOption(
                    f"The login cannot be copied to {copy}: {error.strerror}. Delete that private home."
                ) from None
        self.exchange()

    def exchange(self) -> None:
        """Carries a change on either side to the other. The user's own wins."""
        for real, copy in self._pairs:
            if real not in self._agreed or (outer := read_plain(real)) is None:
                continue
            with contextlib.suppress(OSError):
                if outer != self._agreed[real]:
                    replace_file(copy, outer)
                    self._agreed[real] = outer
                elif (inner := _read(copy)) != outer and _is_refresh(outer, inner):
                    self._agreed[real] = content = json.dumps(json.loads(inner), indent=2).encode()
                    replace_file(real, content)


def _files_of(home: str, name: str) -> list[str]:
    name = name.rstrip("/")
    if not os.path.isdir(folder := os.path.join(home, name)):
        return [name]
    return [f"{name}/{entry.name}" for entry in children(folder) if entry.is_file()]


def _read(copy: str) -> bytes:
    with contextlib.suppress(OSError), opened_parent(copy) as (folder, name):
        return read_plain(name, folder) or b""
    return b""


def _is_newer(copy: str, real: str) -> bool:
    return os.path.lexists(copy) and os.lstat(copy).st_mtime_ns > os.lstat(real).st_mtime_ns


def _is_refresh(old: bytes, new: bytes) -> bool:
    """Login files can also hold commands and addresses, which the agent must not set."""
    try:
        before, after = json.loads(old), json.loads(new)
        return bool(before != after) and _differs_only_in_tokens("", before, after)
    except (ValueError, RecursionError):
        return False


def _differs_only_in_tokens(name: str, old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_differs_only_in_tokens(key, old.get(key), new.get(key)) for key in {*old, *new})
    if old == new:
        return True
    is_plain = isinstance(new, int | float) or (
        isinstance(new, str) and bool(_TOKEN.fullmatch(new)) and "://" not in new
    )
    return is_plain and bool(_IS_RENEWED.search(name)) and not _IS_NOT_RENEWED.search(name)
