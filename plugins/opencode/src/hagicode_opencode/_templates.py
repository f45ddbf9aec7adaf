"""What a /command's template would do. OpenCode runs its snippets, and 1.x reads its files, under no rule at all."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import attrs

from hagicode import Unsupported
from hagicode.plugin import Frame, ToolKind, as_dict, as_str

_SNIPPET = re.compile(r"!`([^`]+)`")
_REFERENCE = re.compile(r"(?<![A-Za-z0-9_`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)")
_WORD = re.compile(r"""\[Image\s+\d+\]|"[^"]*"|'[^']*'|[^\s"']+""", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---(?!-).*?\n---", re.DOTALL)


class Act(NamedTuple):
    """A thing that a command does before the model is called, in the terms of a permission request."""

    tool: str
    kind: ToolKind
    input: Frame
    paths: tuple[str, ...] = ()
    asked_by: Literal["cli", "user", "host"] = "cli"
    is_forbidden: bool = False

    def under(self, effects: Collection[str]) -> "Act":
        """As the user's own rules have it."""
        return self._replace(is_forbidden="deny" in effects, asked_by="user" if "ask" in effects else self.asked_by)


@attrs.frozen
class Plan:
    frame: Frame
    acts: Sequence[Act]
    warnings: Sequence[str]


def expand(template: str, arguments: str, line: int) -> str:
    """The text in which OpenCode looks for snippets and files, so the arguments can add some."""
    words = [re.sub(r"""^["']|["']\Z""", "", word) for word in _WORD.findall(arguments)]
    place = r"\$([0-9]+)" if line == 1 else r"\$([1-9][0-9]*)"
    last = max(map(int, re.findall(place, template)), default=None)
    if last is None and "$ARGUMENTS" not in template:
        return f"{template}\n\n{arguments}"

    def fill(found: re.Match[str]) -> str:
        if found[1] is None:
            return arguments
        if (number := int(found[1])) == last:
            return " ".join(words[number - 1 :])
        return words[number - 1] if 0 < number <= len(words) else "" if number else "undefined"

    if line == 2:
        return re.sub(rf"{place}|\$ARGUMENTS", fill, template)
    return re.sub(r"\$ARGUMENTS", lambda found: _as_javascript_inserts(arguments, found), re.sub(place, fill, template))


def _as_javascript_inserts(text: str, found: re.Match[str]) -> str:
    signs = {"$$": "$", "$&": found[0], "$`": found.string[: found.start()], "$'": found.string[found.end() :]}
    return re.sub(r"\$[$&`']", lambda sign: signs[sign[0]], text)


def snippets(text: str) -> list[str]:
    return _SNIPPET.findall(text)


def referenced_files(text: str, root: str, home: str) -> Iterator[str]:
    for name in filter(None, _REFERENCE.findall(text)):
        path = os.path.normpath(f"{home}/{name[2:]}" if name.startswith("~/") else os.path.join(root, name))
        if os.path.exists(path):
            yield path


def definitions(name: str, sources: Iterable[Frame]) -> Iterator[Frame]:
    """2.x lists only names, so we read its sources. It passes over a faulty definition, so any of these may count."""
    for source in sources:
        if given := as_dict(as_dict(as_dict(source.get("info")).get("commands")).get(name)):
            yield given
        if source.get("type") == "directory":
            paths = (Path(as_str(source.get("path")), folder, f"{name}.md") for folder in ("command", "commands"))
            yield from (_read(path) for path in paths if os.path.isfile(path))


def _read(path: Path) -> Frame:
    try:
        text = path.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise Unsupported(f"opencode: {path} cannot be read ({error.strerror}), so its command is not run.") from None
    head = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    agent = re.search(r"""^agent:[ \t]*["']?([^\s"']+)""", head, re.MULTILINE)
    return {"template": text[len(head) :].strip(), "agent": agent and agent[1]}
