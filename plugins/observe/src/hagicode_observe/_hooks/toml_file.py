"""Edits Codex's config.toml in place.

Our tables are added and removed as plain text: tomlkit would regroup the user's tables, and take the comments
that follow a table with it. It serves only for inline arrays, and for entries that somebody has rewritten.
"""

import contextlib
import re
import tomllib
from typing import Any

import tomlkit

from hagicode_observe._hooks.table import HookTable, KeyPath


class TomlHooks(HookTable):
    def parse(self, text: str) -> Any:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            last_line = f"line {text.rstrip().count(chr(10)) + 1}"
            raise ValueError(str(error).replace("end of document", last_line)) from None

    @property
    def _entry(self) -> str:
        return f'hooks = [{{ type = "command", command = {tomlkit.string(self.command).as_string()} }}]'

    def append(self, text: str, event: str) -> str:
        newline = "\r\n" if "\r\n" in text else "\n"
        table = f"[[hooks.{event}]]{newline}{self._entry}"
        if text.endswith("\n") or not text:
            extended = text + newline * bool(text) + table + newline
        else:
            extended = text + newline * 2 + table
        with contextlib.suppress(ValueError):
            self.parse(extended)
            return extended
        document: Any = tomlkit.parse(text)
        group = f"{{ {self._entry} }}"
        if event in document["hooks"]:
            document["hooks"][event].append(tomlkit.value(group))
        else:
            document["hooks"][event] = tomlkit.value(f"[{group}]")
        return tomlkit.dumps(document)

    def remove(self, original: str) -> str | None:
        table = rf"\[\[hooks\.\w+\]\]\r?\n{re.escape(self._entry)}"
        self.parse(original)
        text = re.sub(rf"(?:\r?\n){{1,2}}{table}(?=\r?$)", "", original, flags=re.MULTILINE)
        text = re.sub(rf"\A{table}(?:(?:\r?\n){{1,2}}|\Z)", "", text)
        is_harmless = self._without_ours(text) == self._without_ours(original)  # Not so if a key was added to one.
        return super().remove(text if is_harmless else original)

    def delete(self, text: str, path: KeyPath) -> str:
        container: Any = (document := tomlkit.parse(text))
        for key in path[:-1]:
            container = container[key]
        del container[path[-1]]
        return tomlkit.dumps(document)
