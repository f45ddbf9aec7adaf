"""A request as the things that it wants to do."""

import functools
import os
import re
from collections.abc import Sequence

import attrs

from hagicode import PermissionRequest, Provider
from hagicode_policy._files import File, locate
from hagicode_policy._patterns.paths import Places, below
from hagicode_policy._patterns.urls import Address, address_of
from hagicode_policy._shell.effects import Effect, effects_of
from hagicode_policy._shell.parsing import Line, parse

_LISTING_TOOLS = {"find", "glob", "list", "list_dir", "list_directory", "ls"}


class Run:
    def __init__(self, command: str | None, cwd: str, places: Places) -> None:
        self._text, self._places = command or "", places
        self._cwd = next(iter(locate("read", cwd, places.folder, places).targets), None)
        self.line: Line = parse(command)
        self.is_inside = self._cwd is not None and below(self._cwd, places.folder) is not None

    @functools.cached_property
    def _effects(self) -> tuple[list[Effect], list[File]]:
        """Only rules on files need a look at the disk."""
        return effects_of(self.line, self._text, self._cwd, self._places)

    @property
    def effects(self) -> Sequence[Effect]:
        return self._effects[0]

    @property
    def files(self) -> list[File]:
        return [*(file for effect in self.effects for file in effect.files), *self._effects[1]]


@attrs.frozen
class Fetch:
    address: Address | None


@attrs.frozen
class Mcp:
    server: str | None
    tool: str | None


Want = Run | File | Fetch | Mcp


@attrs.frozen
class Wants:
    """What it surely wants, and what it may want besides, for all that the provider tells."""

    sure: Sequence[Want]
    possible: Sequence[Want]


def wants_of(request: PermissionRequest, provider: Provider, places: Places) -> Wants:
    cwd = os.path.join(places.folder, request.cwd or "")
    sure: list[Want] = []
    possible: list[Want] = []
    if request.mcp_server or request.mcp_tool:
        sure.append(Mcp(request.mcp_server, request.mcp_tool))
    elif request.kind == "other" and re.match(r"mcp[\W_]", request.tool, re.IGNORECASE):
        sure.append(Mcp(None, None))
    is_mcp = bool(sure)
    if request.uses_network:
        sure.append(Fetch(address_of(request.url)))
        if (request.url or "").strip().lower().startswith("file:"):
            possible.append(File("read"))
    if request.command is not None or (request.kind == "execute" and not is_mcp):
        sure.append(Run(request.command, cwd, places))
    elif request.kind == "edit":
        files = [locate("edit", path, cwd, places, is_deep=True) for path in request.paths]
        sure += files or [File("edit")] * (not is_mcp)
    elif request.kind in ("read", "search"):
        sure += [_read(request, path, cwd, places) for path in request.paths] or [File("read")] * (not sure)
    elif request.kind == "other":
        possible += [locate(action, path, cwd, places) for action in ("read", "edit") for path in request.paths]
    if provider.unasked is None and not is_mcp and not request.paths and request.kind in ("other", "read", "search"):
        possible += [Fetch(None), Mcp(None, None)]  # An older provider marks neither.
    return Wants(sure, possible)


def _read(request: PermissionRequest, path: str, cwd: str, places: Places) -> File:
    file = locate("read", path, cwd, places, is_deep=request.tool.lower() not in _LISTING_TOOLS)
    is_a_glob = re.search(r"[*?{]", path) and not any(map(os.path.exists, file.targets))
    return File("read") if is_a_glob else file
