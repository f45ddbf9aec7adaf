"""What a user's repository says about ignoring. Its files are only read, and Git is not run."""

import contextlib
import functools
import os
import re
import struct
from collections.abc import Iterator

from dulwich.config import ConfigFile, get_xdg_config_home_path, match_glob_pattern

from hagicode_changes._entries import Stamp, stamp_of
from hagicode_changes._errors import Untrackable, listed
from hagicode_changes._workspace import open_regular

_MOST_TEXT_BYTES = 1 << 20


def read_text(path: bytes, parent: int | None = None, *, follow: bool = True) -> bytes:
    """Empty if it cannot be read, as Git takes it."""
    try:
        with open_regular(path, parent, follow=follow) as source:
            return source.read(_MOST_TEXT_BYTES)
    except (OSError, ValueError):
        return b""


def git_folder_of(top: bytes) -> bytes | None:
    """Also for a submodule and a linked worktree, whose `.git` is a file."""
    folder = os.path.join(top, b".git")
    if (pointer := read_text(folder)).startswith(b"gitdir: "):
        folder = os.path.join(top, pointer.removeprefix(b"gitdir: ").rstrip(b"\r\n"))
    return folder if read_text(os.path.join(folder, b"HEAD")) else None


class Repository:
    """Without `git_folder`, a plain folder, to which the user's global excludes still apply."""

    def __init__(self, top: bytes, git_folder: bytes | None) -> None:
        self._git_folder = git_folder
        common = git_folder and os.path.join(git_folder, read_text(git_folder + b"/commondir").rstrip(b"\r\n"))
        self._configs = list(self._read_configs(common))
        self.ignores_case = self._setting(b"core", b"ignorecase").lower() in (b"true", b"yes", b"on", b"1")
        excludes = self._setting(b"core", b"excludesfile", os.fsencode(get_xdg_config_home_path("git", "ignore")))
        files = [os.path.join(top, os.path.expanduser(excludes)), *([common + b"/info/exclude"] if common else [])]
        self.excludes = [read_text(path) for path in files]

    @functools.cached_property
    def tracked(self) -> frozenset[bytes]:
        """The paths in the index, and the folders above them."""
        if self._git_folder is None:
            return frozenset()
        try:
            stamp = stamp_of(os.stat(self._git_folder + b"/index"))
        except FileNotFoundError:
            return frozenset()
        id_size = 32 if self._setting(b"extensions", b"objectformat") == b"sha256" else 20
        try:
            return _tracked(self._git_folder, id_size, stamp)
        except (ValueError, IndexError, struct.error):
            raise Untrackable(f"Git's index in {listed([self._git_folder])} is damaged") from None

    def _setting(self, section: bytes, name: bytes, default: bytes = b"") -> bytes:
        for config in reversed(self._configs):
            with contextlib.suppress(KeyError):
                return config.get((section,), name)
        return default

    def _read_configs(self, common: bytes | None) -> Iterator[ConfigFile]:
        env = os.environ
        paths = [] if env.get("GIT_CONFIG_NOSYSTEM") else [env.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]
        own = [get_xdg_config_home_path("git", "config"), os.path.expanduser("~/.gitconfig")]
        paths += [env["GIT_CONFIG_GLOBAL"]] if "GIT_CONFIG_GLOBAL" in env else own
        paths += [os.fsdecode(common + b"/config")] if common else []
        opener = functools.partial(open_regular, follow=True)
        for path in paths:
            with contextlib.suppress(OSError, ValueError):
                yield ConfigFile.from_path(path, file_opener=opener, condition_matchers={"gitdir:": self._lies_in})

    def _lies_in(self, pattern: str) -> bool:
        pattern = os.path.expanduser(pattern) + "**" * pattern.endswith("/")
        folder = os.fsdecode(os.path.realpath(self._git_folder)) if self._git_folder else ""
        return match_glob_pattern(folder, pattern if pattern.startswith("/") else f"**/{pattern}")


@functools.lru_cache(8)
def _tracked(git_folder: bytes, id_size: int, stamp: Stamp) -> frozenset[bytes]:
    names, rest = _read_index(git_folder + b"/index", id_size)
    # A split index holds only what differs from the shared one that it names.
    if (link := re.search(rb"link.{4}(.{%d})" % id_size, rest, re.DOTALL)) and os.path.isfile(
        shared := git_folder + b"/sharedindex." + link[1].hex().encode()
    ):
        names += _read_index(shared, id_size)[0]
    paths = level = set(names)
    while level := {name.rpartition(b"/")[0] for name in level} - paths:
        paths |= level
    return frozenset(paths)


def _read_index(path: bytes, id_size: int) -> tuple[list[bytes], bytes]:
    """The names, and the extensions after them. dulwich takes longer than a stop allows, and fails on a split index."""
    with open_regular(path, follow=True) as source:
        data = source.read()
    signature, version, count = struct.unpack_from(">4sLL", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    names, name, start = [], b"", 12
    for _ in range(count):
        flags = start + 40 + id_size
        at, kept = flags + (4 if data[flags] & 0x40 else 2), 0
        if version == 4:  # First, how much to drop from the end of the name before.
            dropped = data[at] & 0x7F
            while data[at] & 0x80:
                at += 1
                dropped = (dropped + 1) << 7 | data[at] & 0x7F
            at, kept = at + 1, len(name) - dropped
        end = data.index(b"\0", at)
        names.append(name := name[:kept] + data[at:end])
        start = end + 1 if version == 4 else end + 8 - (end - start) % 8
    return names, data[start:]
