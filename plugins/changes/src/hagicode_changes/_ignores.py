"""The ignore rules that hold in one folder. Paths are absolute."""

import codecs
import contextlib
import functools
import hashlib
import io
import os
import re

import attrs
from dulwich.ignore import Pattern, read_ignore_patterns, translate
from dulwich.wildmatch import MalformedPattern

from hagicode_changes._entries import ancestors
from hagicode_changes._repository import Repository, git_folder_of, read_text


class _Patterns:
    def __init__(self, text: bytes, ignores_case: bool) -> None:
        self._patterns = []
        for line in read_ignore_patterns(io.BytesIO(text.removeprefix(codecs.BOM_UTF8))):
            with contextlib.suppress(MalformedPattern, re.error):
                self._patterns.append(Pattern(line, ignores_case))
        # Most names fit none, and one expression says so ten times sooner.
        bodies = [each.pattern.removeprefix(b"!").rstrip(b"/") for each in self._patterns if each.is_exclude]
        flags = re.DOTALL | (re.IGNORECASE if ignores_case else 0)
        self._exceptions = [each for each in self._patterns if not each.is_exclude]
        self._names = _any_of([b"/" + body for body in bodies if b"/" not in body], flags)
        self._paths = _any_of([body for body in bodies if b"/" in body], flags)

    def verdict(self, path: bytes, is_folder: bool) -> bool | None:
        may_be_excluded = self._names.match(path.rpartition(b"/")[2]) or self._paths.match(path)
        candidates = self._patterns if may_be_excluded else self._exceptions
        return next((each.is_exclude for each in reversed(candidates) if each.matches(path, is_folder)), None)


def _any_of(patterns: list[bytes], flags: int) -> re.Pattern[bytes]:
    return re.compile(b"|".join(translate(each).removeprefix(b"(?ms)") for each in patterns) or b"(?!)", flags)


_compiled = functools.lru_cache(256)(_Patterns)


@attrs.frozen
class Rules:
    """Equal `key`s give equal verdicts. `buries` says that a folder above is ignored, and so is everything here."""

    repository: Repository
    top: bytes
    key: bytes
    files: tuple[tuple[bytes, bytes], ...] = ()
    buries: bool = False

    @classmethod
    def at_top(cls, top: bytes, git_folder: bytes | None) -> "Rules":
        repository = Repository(top, git_folder)
        rules = cls(repository, top.rstrip(b"/"), bytes([repository.ignores_case]))
        for text in repository.excludes:
            rules = rules.with_file(top, text)
        return rules

    @classmethod
    def above(cls, workspace: bytes) -> "Rules":
        """Those of the repository around it, unless that ignores the workspace itself."""
        way = [workspace]
        for folder in (*ancestors(workspace), b"/"):
            way.insert(0, folder)
            if git_folder := git_folder_of(folder):
                rules = cls.at_top(folder, git_folder)
                for outer, inner in zip(way, way[1:], strict=False):  # noqa: RUF007
                    rules = rules.with_file(outer, read_text(os.path.join(outer, b".gitignore"), follow=False))
                    if rules.ignores(inner, True):
                        return cls.at_top(workspace, None)
                return rules
        return cls.at_top(workspace, None)

    def with_file(self, folder: bytes, text: bytes) -> "Rules":
        if not text:
            return self
        key = hashlib.sha256(b"\0".join([self.key, folder, text])).digest()
        return attrs.evolve(self, key=key, files=((folder.rstrip(b"/"), text), *self.files))

    def buried(self) -> "Rules":
        return attrs.evolve(self, key=b"buried", buries=True)

    def ignores(self, path: bytes, is_folder: bool) -> bool:
        for folder, text in () if self.buries else self.files:
            verdict = _compiled(text, self.repository.ignores_case).verdict(path[len(folder) + 1 :], is_folder)
            if verdict is not None:
                return verdict
        return self.buries

    def tracks(self, path: bytes) -> bool:
        return path[len(self.top) + 1 :] in self.repository.tracked
