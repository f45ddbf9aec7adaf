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

    def delete(self, text: str, path: KeyPath) -> str:
        name = r"[ \t]*\[\[\s*hooks\.\w+"
        lines = r".*(?:\n(?![ \t]*\[).*)*"
        group, hook = rf"{name}\s*\]\]{lines}", rf"{name}\.hooks\s*\]\]{lines}"
        # A pattern can only propose a table; the parser says whether it was the right one.
        for pattern in (rf"^{group}(?:\n{hook})*", rf"^{hook}"):
            for table in re.finditer(pattern, text, re.MULTILINE):
                shorter = _without_table(text, table)
                with contextlib.suppress(ValueError):
                    if self._keeps_the_rest(text, shorter) and self._count(shorter) < self._count(text):
                        return shorter
        container: Any = (document := tomlkit.parse(text))
        for key in path[:-1]:
            container = container[key]
        del container[path[-1]]
        return tomlkit.dumps(document)

    def _count(self, text: str) -> int:
        return len(list(self._ours(text)))


def _without_table(text: str, table: re.Match[str]) -> str:
    """Takes the blank line before it too. Comments stay, as do the blank lines that lead to the next table."""
    code = list(re.finditer(r"^[ \t]*[^#\s][^\r\n]*", table[0], re.MULTILINE))
    end = table.start() + code[-1].end()
    comments = "".join(re.findall(r"\r?\n[ \t]*#[^\r\n]*", text[table.start() : end]))
    before, after = re.sub(r"(?:\r?\n){1,2}\Z", "", text[: table.start()]), comments + text[end:]
    return before + after if before else after.lstrip("\r\n")
