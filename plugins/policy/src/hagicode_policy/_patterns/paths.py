"""The pattern of `read(...)` and `edit(...)`."""

import os
import re
import unicodedata
from collections.abc import Callable

import attrs
import pathspec

_START = re.compile(r"~/|//|(\.\./)+|" + (r"[A-Za-z]:/|" if os.name == "nt" else ""))
_ANY = "\x01"  # A name that only a wildcard fits.


@attrs.frozen
class Places:
    """Where patterns start. `folder` is the session's, without links."""

    folder: str
    home: str

    @property
    def root(self) -> str:
        """On Windows, that of the session's drive."""
        return os.path.splitdrive(self.folder)[0] + os.sep


def below(path: str, folder: str) -> str | None:
    """`path` from `folder`, if it is inside. Both are absolute and normal."""
    start = folder.rstrip(os.sep) + os.sep
    return path[len(start) :] if path.startswith(start) else "" if path == folder else None


def _folded(text: str) -> str:
    """Some file systems take these for one name."""
    return unicodedata.normalize("NFC", text).lower()


class _Glob:
    def __init__(self, text: str) -> None:
        try:
            self._spec = pathspec.GitIgnoreSpec.from_lines([re.sub("^#", r"\\#", text)])
        except (ValueError, re.error):
            raise ValueError("it is not a gitignore pattern") from None
        if not any(pattern.include for pattern in self._spec.patterns):
            raise ValueError("as a gitignore pattern, it fits no file")

    def fits(self, name: str | None, is_folder: bool) -> bool:
        """A folder fits if all that it could hold does."""
        if name is None:
            return False
        name = name.replace("\n", _ANY)
        return self._spec.match_file(os.path.join(name, _ANY) if is_folder else name or _ANY)


class PathPattern:
    def __init__(self, text: str) -> None:
        text = text.replace(os.sep, "/")
        if text.startswith("!"):
            raise ValueError("`!` has no meaning here; put the exception into another list")
        if re.match(r"~[^/]|\$", text):
            raise ValueError("only `~/` is expanded")
        self.text = text
        self.is_everything = text in ("*", "**", "**/*", "//**")
        text = {".": "**", "./": "**", "~": "~/", "..": "../"}.get(text, text)
        start = _START.match(text)[0]  # type: ignore[index]
        text = f"/{text[len(start) :] or '**'}" if start else re.sub(r"^\./", "/", text)
        names = text.strip("/").split("/")
        if {"", ".", ".."} & set(names):
            raise ValueError("`.` and `..` can stand only at its start, and no name can be empty")
        self._start, self._is_rooted = start, not start and text.startswith("/")
        self._exact, self._wide = _Glob(text), _Glob(_folded(text))
        self._hint = max(re.split(r"[*?/]", _folded(re.split(r"[\[\\]", text)[0])), key=len)  # In every path that fits.
        # The part without wildcards may be a link.
        plain = next((at for at, name in enumerate(names) if re.search(r"[*?\[\\]", name)), len(names))
        rest = "/" + ("/".join(names[plain:]) or "**")
        self._stem, self._exact_rest, self._wide_rest = "/".join(names[:plain]), _Glob(rest), _Glob(_folded(rest))

    def allows(self, target: str, is_folder: bool, places: Places) -> bool:
        """`target` has no links."""
        if self._start:
            return self._exact_rest.fits(below(target, self._resolved_stem(self._base(places))), is_folder)
        if (name := below(target, places.folder)) is None:
            return False
        names = [name, below(target, places.root)] if self._is_rooted else [name]
        return any(self._exact.fits(form, is_folder) for form in names)

    def catcher(self, places: Places) -> Callable[[str, bool], bool]:
        """A test of an absolute path, and of whether it is a folder. It looks at no file, so it can run on many."""
        base = self._base(places)
        starts = [base, places.root] if self._is_rooted else [base]  # `/etc/**` may well mean the system's.
        globs = [(_folded(start), self._wide) for start in starts]
        stems = [_folded(self._resolved_stem(start)) for start in starts if self._stem]
        globs += [(stem, self._wide_rest) for stem in stems]
        hint = re.compile("|".join(map(re.escape, [self._hint, *stems])))

        def catches(path: str, is_folder: bool) -> bool:
            if not hint.search(path := _folded(path)):
                return False
            if not self._start and below(path, globs[0][0]) is None and self._wide.fits(_ANY + path, is_folder):
                return True  # A pattern for any depth holds outside the folder too.
            return any(glob.fits(below(path, start), is_folder) for start, glob in globs)

        return catches

    def names(self, guarded: str) -> bool:
        return f"/{guarded.lower()}/" in f"/{self.text.lower()}/"

    def _base(self, places: Places) -> str:
        known = {"~/": places.home, "//": places.root}
        return known.get(self._start) or os.path.normpath(os.path.join(places.folder, self._start))

    def _resolved_stem(self, base: str) -> str:
        return os.path.realpath(os.path.join(base, self._stem))
