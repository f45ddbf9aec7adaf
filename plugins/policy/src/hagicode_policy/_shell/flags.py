"""Splits a program's arguments by the options that we know it to have."""

from collections.abc import Sequence

import attrs


class UnknownFlag(Exception):
    """What the other arguments mean is then unknown too."""


@attrs.define
class Arguments:
    """`late` are the values of options after an operand: BSD's programs take those for operands."""

    options: list[tuple[str, str]] = attrs.Factory(list)
    operands: list[str] = attrs.Factory(list)
    late: list[str] = attrs.Factory(list)

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names]


class Flags:
    """From a list such as `-a -n: --all --lines:`. A colon marks one with a value, and `-#` is any number."""

    def __init__(self, names: str = "", *, come_first: bool = False) -> None:
        words = names.replace("-#", " ".join(f"-{digit}" for digit in range(10))).split()
        self._plain = {word for word in words if not word.endswith(":")}
        self._valued = {word[:-1] for word in words if word.endswith(":")}
        self._come_first = come_first

    def split(self, words: Sequence[str]) -> Arguments:
        found, rest = Arguments(), iter(words)
        for word in rest:
            if word == "--":
                found.operands += rest
            elif word == "-" or not word.startswith("-"):
                found.operands += [word, *rest] if self._come_first else [word]
            else:
                for name, value in self._options(word):
                    if value is None and (value := next(rest, None)) is not None and found.operands:
                        found.late.append(value)
                    found.options.append((name, value or ""))
        return found

    def _options(self, word: str) -> list[tuple[str, str | None]]:
        """`None` where the value is the next word. A shortened name is unknown."""
        name, equals, value = word.partition("=")
        if name in self._plain:
            return [(name, value)]
        if word.startswith("--"):
            if name not in self._valued:
                raise UnknownFlag
            return [(name, value if equals else None)]
        options: list[tuple[str, str | None]] = []
        for after, letter in enumerate(word[1:], 2):
            if f"-{letter}" in self._valued:
                return [*options, (f"-{letter}", word[after:] or None)]
            if f"-{letter}" not in self._plain:
                raise UnknownFlag
            options.append((f"-{letter}", ""))
        return options
