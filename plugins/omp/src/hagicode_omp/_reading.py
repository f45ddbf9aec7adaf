"""What OMP opens for the `path` of a read or a search, which may be a URL, a list, a pattern or part of a file."""

import os
import re
from collections.abc import Callable

from hagicode.plugin import Frame

Resolver = Callable[[str], tuple[str, ...]]

_LINES = r"(?:L?\d+(?:(?:[-+]|\.\.)L?\d+|-|\.\.)?)"
_SELECTOR = re.compile(rf"(?::(?:{_LINES}(?:,{_LINES})*|-\d+|raw|conflicts|img)){{1,2}}\Z", re.IGNORECASE)
_WEB = re.compile(r"(https?):/+|www\.", re.IGNORECASE)
_REMOTE = re.compile(r"""(?:^|[\s,;"'])(?:https?:/|www\.|(?:ssh|issue|pr)://)""", re.IGNORECASE)
# What OMP itself holds for this conversation. Other schemes lead to servers, or to the user's notes.
_OWN = re.compile(r"(?:agent|artifact|attachment|conflict|history|local|omp|rule|skill|xd)://[^\s;]*")
_PATTERN = re.compile(r"[*?\[{]")
_SEPARATORS = (";", r",(?![^{]*\})", r"\s+")
_MOST_CHARACTERS = 4096


def is_omps_own(path: str) -> bool:
    return bool(_OWN.fullmatch(path)) and "," not in _SELECTOR.sub("", path)


def reading_of(path: str, resolve: Resolver, *, is_search: bool) -> Frame:
    """`paths` are all that it opens, or none if one is in doubt."""
    if len(path) > _MOST_CHARACTERS:
        return {"paths": (), "uses_network": bool(_REMOTE.search(path))}
    if _WEB.match(path) and not (is_search and re.search(r"[\s,;]", path)):
        return {"url": _url_in(path)}
    if _REMOTE.search(path):
        return {"uses_network": True}
    if files := _existing(path, resolve):
        return {"paths": files}
    separator = next((sign for sign in _SEPARATORS if re.search(sign, _SELECTOR.sub("", path))), None)
    parts = [part.strip() for part in re.split(separator, path) if part.strip()] if separator else [path]
    found = [_existing(part, resolve) or (_base_of(part, resolve) if is_search else ()) for part in parts]
    if all(found):
        return {"paths": tuple(dict.fromkeys(file for files in found for file in files))}
    # If OMP takes another file for a missing one, the gate asks again.
    is_one_file = separator is None and not re.search(r"[:?{'\\]", bare := _SELECTOR.sub("", path))
    return {"paths": resolve(bare) if is_one_file else ()}


def _url_in(path: str) -> str:
    host_and_rest = _WEB.sub(lambda found: f"{found[1]}://" if found[1] else f"https://{found[0]}", path, count=1)
    has_path = "/" in host_and_rest.partition("://")[2]  # Before that, a number is a port.
    return _SELECTOR.sub("", host_and_rest) if has_path else re.sub(r":raw\Z", "", host_and_rest)


def _existing(path: str, resolve: Resolver) -> tuple[str, ...]:
    """The file itself, or the one in which a selector picks lines, a table or an archive's member."""
    bare = _SELECTOR.sub("", path)
    cuts = [] if re.search(r"[\s,;]", bare) else [path[: sign.start()] for sign in re.finditer(r":(?!//)|\?", path)]
    files = [file for name in (path, bare) for file in resolve(name) if os.path.lexists(file)]
    files += [file for name in cuts for file in resolve(name) if os.path.isfile(file)]
    return tuple(dict.fromkeys(files))


def _base_of(pattern: str, resolve: Resolver) -> tuple[str, ...]:
    """The folder in which a pattern is looked for."""
    if not (first := _PATTERN.search(pattern)) or re.search(r"""\.\.|[\s\\:"]|[{,][/~]|\A[~@]""", pattern):
        return ()
    base, slash, _ = pattern[: first.start()].rpartition("/")
    return () if re.search(r",(?![^{]*\})", pattern) else resolve(base + slash or ".")
