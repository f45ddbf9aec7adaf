"""Only what exists can be mounted on, so an absent guarded path gets a placeholder while any sandbox is open.

Removing one would unmount it in every sandbox. So each holds a shared lock on the workspace, and the last one out
clears up, by a record that is written before anything is made.
"""

import contextlib
import fcntl
import json
import os
import re
import stat
from collections.abc import Iterator, Mapping
from typing import Any

from hagicode import Unsupported
from hagicode_confine._git import Repository
from hagicode_confine._paths import is_within, opened_parent, parents, read_plain, replace_file, trace
from hagicode_confine._store import key_of, store_of

_FORMAT = 1


def blank_content(path: str) -> bytes:
    """What a program that reads this file takes for "nothing is set"."""
    if path.endswith("mcp.json"):
        return b'{"mcpServers": {}}\n'
    if path.endswith("/.gitignore"):
        return b"/.gitignore\n"
    return b"{}\n" if path.endswith((".json", ".jsonc")) else b""


class Placeholders:
    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._folder = os.path.join(store_of(os.environ), "placeholders")
        self._file = os.path.join(self._folder, f"{key_of(workspace)}.json")
        self._handle: int | None = None

    @contextlib.contextmanager
    def entering(self) -> Iterator[None]:
        """Clears what a killed host left. The block looks at the workspace and calls `make`, with nobody else at it."""
        self._handle = os.open(self._workspace, os.O_RDONLY | os.O_DIRECTORY)
        with self._alone():
            self._clear_if_last()
            fcntl.flock(self._handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
            yield

    def leave(self) -> list[str]:
        """Gives the links that had to be put back."""
        if self._handle is None:
            return []
        try:
            with self._alone():
                restored = self._restore_links(self._load())
                self._clear_if_last()
                fcntl.flock(self._handle, fcntl.LOCK_UN)
                return restored
        finally:
            os.close(self._handle)
            self._handle = None

    def make(self, absent: Mapping[str, bool], links: Mapping[str, str], repository: Repository | None) -> list[str]:
        """Gives what to mount: each path, or the folder in which it could not be made."""
        record = self._load()
        exclude = _exclude_file(repository)
        # Git does not list sockets. They are the second choice, since the user's own programs cannot open them.
        file_kind = "socket" if repository and not exclude else "file"
        wanted = {path: "folder" if is_folder else file_kind for path, is_folder in absent.items()}
        wanted |= {path: "file" for path in absent if path.endswith("/.gitignore")}  # It hides itself.
        for path in absent:
            for folder in parents(path):
                if os.path.lexists(folder):
                    break
                wanted[folder] = "folder"
        record["made"] |= wanted
        record["links"] = {**links, **record["links"]}
        record["exclude"] = record["exclude"] or exclude
        replace_file(self._file, json.dumps(record).encode())
        if repository and exclude and wanted:
            hidden = [
                path for path, kind in record["made"].items() if kind == "file" and is_within(path, repository.top)
            ]
            self._set_excluded(exclude, [path[len(repository.top) :] for path in hidden])
        failed = set()
        for path in sorted(wanted):
            try:
                _make(path, wanted[path])
            except FileExistsError:
                continue
            except OSError:
                failed.add(path)
        # The agent could give itself the right to write there, so all of that folder is closed to it.
        return [next(filter(os.path.lexists, parents(path))) if path in failed else path for path in absent]

    def restore_links(self) -> list[str]:
        with self._alone():
            return self._restore_links(self._load())

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        # One of a few lock files, since one for each workspace could never be removed safely.
        with open(os.path.join(self._folder, f"{self._file[-6]}.lock"), "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)  # A fork may hold it open.

    def _load(self) -> dict[str, Any]:
        record: dict[str, Any] = {
            "format": _FORMAT,
            "workspace": self._workspace,
            "made": {},
            "links": {},
            "exclude": None,
        }
        with contextlib.suppress(ValueError):  # As after a power cut.
            record |= json.loads(read_plain(self._file) or b"{}")
        if record["format"] != _FORMAT:
            raise Unsupported(f"{self._file} was written by a later hagicode-confine. Upgrade this one.")
        return record

    def _clear_if_last(self) -> None:
        assert self._handle is not None
        try:
            fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        record = self._load()
        self._restore_links(record)
        for path in sorted(record["made"], reverse=True):
            with contextlib.suppress(OSError):
                _remove_if_untouched(path, record["made"][path])
        with contextlib.suppress(OSError):
            if record["exclude"]:
                self._set_excluded(record["exclude"], [])
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._file)

    def _restore_links(self, record: Mapping[str, Any]) -> list[str]:
        """What stands in a link's place is kept, under a name that nothing runs."""
        restored = []
        for path, text in record["links"].items():
            with contextlib.suppress(OSError), opened_parent(path) as (folder, name):
                with contextlib.suppress(OSError):
                    if os.readlink(name, dir_fd=folder) == text:
                        continue
                restored.append(path)
                with contextlib.suppress(FileNotFoundError):
                    os.rename(name, f"{name}-refused-{os.urandom(3).hex()}", src_dir_fd=folder, dst_dir_fd=folder)
                os.symlink(text, name, dir_fd=folder)
        return restored

    def _set_excluded(self, exclude: str, paths: list[str]) -> None:
        start, end = (
            f"# {word} placeholders of hagicode-confine for {key_of(self._workspace)}\n" for word in ("Start:", "End:")
        )
        old = os.fsdecode(read_plain(exclude) or b"")
        new = re.sub(f"{start}.*?{end}", "", old, flags=re.DOTALL)
        if patterns := [re.sub(r"([\\*?\[ ])", r"\\\1", path) + "\n" for path in paths if "\n" not in path]:
            new = "".join([start, *patterns, end, new])
        if new != old:
            replace_file(exclude, os.fsencode(new), stat.S_IMODE(os.lstat(exclude).st_mode))


def _exclude_file(repository: Repository | None) -> str | None:
    """Not one that several work trees share: it would hide the real files of the others."""
    if repository is None or repository.common != f"{repository.top}/.git":
        return None
    path = f"{repository.common}/info/exclude"
    if os.path.exists(f"{repository.common}/worktrees") or trace(path)[1] or not os.path.isfile(path):
        return None
    return path if os.lstat(path).st_uid == os.geteuid() and os.access(os.path.dirname(path), os.W_OK) else None


def _make(path: str, kind: str) -> None:
    with opened_parent(path) as (folder, name):
        if kind == "folder":
            os.mkdir(name, dir_fd=folder)
        elif kind == "socket":
            os.mknod(name, stat.S_IFSOCK | 0o600, dir_fd=folder)
        else:
            with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                file.write(blank_content(path))


def _remove_if_untouched(path: str, kind: str) -> None:
    with opened_parent(path) as (folder, name):
        if kind == "folder":
            os.rmdir(name, dir_fd=folder)
        elif stat.S_ISSOCK(os.lstat(name, dir_fd=folder).st_mode) or (
            kind == "file" and read_plain(name, folder, 64) == blank_content(path)
        ):
            os.unlink(name, dir_fd=folder)
