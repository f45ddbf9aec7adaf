"""The shape that Claude Code, Codex and Gemini share: `hooks.EVENT` is a list of groups, each with its `hooks`."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any

KeyPath = tuple[str | int, ...]


def receiver_command(agent: str) -> str:
    """Holds no path, so it suits a shared project and outlives our installation. Never change it: users stored it."""
    return f"""sh -c 'test -O "$HAGICODE_HOOK" && sh "$HAGICODE_HOOK" {agent} || cat >/dev/null; exit 0'"""


class HookTable(abc.ABC):
    """Edits the text of a settings file. A fault in it raises ValueError."""

    def __init__(self, events: Sequence[str], command: str, name: str | None = None) -> None:
        self.events, self.command = tuple(events), command
        self.group = {"hooks": [({"name": name} if name else {}) | {"type": "command", "command": command}]}

    @abc.abstractmethod
    def parse(self, text: str) -> Any: ...

    @abc.abstractmethod
    def append(self, text: str, event: str) -> str:
        """Adds our group as the event's last: Codex trusts hooks by their position."""

    @abc.abstractmethod
    def delete(self, text: str, path: KeyPath) -> str: ...

    def missing(self, text: str | None) -> tuple[str, ...]:
        present = {path[1] for path in self._ours(text or "")}
        return tuple(event for event in self.events if event not in present)

    def install(self, original: str | None) -> str:
        text = original or ""
        for event in self.missing(text):
            text = self.append(text, event)
        if self.missing(text) or not self._keeps_the_rest(original or "", text):
            raise ValueError("its layout cannot be edited safely")
        return text

    def remove(self, original: str) -> str | None:
        text = original
        while path := next(self._ours(text), None):
            document = self.parse(text)
            while len(path) > 1 and _holds_nothing_else(document, path):
                path = path[:-1]
            text, before = self.delete(text, path), text
            if text == before:
                break
        if any(self._ours(text)) or not self._keeps_the_rest(original, text):
            raise ValueError("its layout cannot be edited safely")
        return text

    def _ours(self, text: str) -> Iterator[KeyPath]:
        for event, groups in self._table(self.parse(text)).items():
            for group_number, group in enumerate(groups if isinstance(groups, list) else ()):
                for number, hook in enumerate(_hooks_of(group)):
                    if self._is_ours(hook):
                        yield "hooks", event, group_number, "hooks", number

    def _is_ours(self, hook: object) -> bool:
        return isinstance(hook, dict) and hook.get("command") == self.command

    def _table(self, document: Any) -> dict[str, Any]:
        if not isinstance(document, dict):
            raise ValueError("line 1: the settings are not an object")
        table = document.get("hooks", {})
        if not isinstance(table, dict):
            raise ValueError("`hooks` is not a table of events")
        for event in self.events:
            if not isinstance(table.get(event, []), list):
                raise ValueError(f"`hooks.{event}` is not a list")
        return table

    def _keeps_the_rest(self, before: str, after: str) -> bool:
        return self._without_ours(before) == self._without_ours(after)

    def _without_ours(self, text: str) -> object:
        document = self.parse(text)
        others = {}
        for event, value in self._table(document).items():
            if isinstance(value, list):
                kept = [[hook for hook in _hooks_of(group) if not self._is_ours(hook)] for group in value]
                value = list(filter(None, kept))  # noqa: PLW2901
            if value != []:
                others[event] = value
        return {**document, "hooks": others}


def _hooks_of(group: object) -> list[Any]:
    return group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []


def _holds_nothing_else(document: Any, path: KeyPath) -> bool:
    for key in path[:-1]:
        document = document[key]
    return len(document) == 1 or path[-1] == "hooks"  # A group's `matcher` means nothing without its hooks.
