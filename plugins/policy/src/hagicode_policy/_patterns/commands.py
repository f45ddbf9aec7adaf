"""The pattern of `run(...)`."""

import re
import shlex
from collections.abc import Iterable, Sequence

from hagicode_policy._patterns.stars import Fit, star_fits

UNKNOWN = "\x03"
"""Ends a word whose rest only the shell knows. It may turn into any text, and into further words."""

_OPEN, _CLOSE = "\x01", "\x02"


def base_name(program: str) -> str:
    return program.rpartition("/")[2].lower()


def _line(words: Iterable[str]) -> str:
    return "".join([f"{_OPEN}{word}{_CLOSE}" for word in words])


def _pattern(words: Iterable[str]) -> str:
    """A `*` that stands alone may be no word at all."""
    return "".join(word if word == "*" else _line([word]) for word in words)


class CommandPattern:
    def __init__(self, text: str) -> None:
        try:
            words = shlex.split(text)
        except ValueError:
            raise ValueError("a quote is not closed, or it ends in a backslash") from None
        if sign := re.search(r"[;&|<>()`$]", re.sub(r"""\\.|'[^']*'|"(\\.|[^"\\])*\"""", "", text)):
            raise ValueError(f"a rule names one command, so `{sign[0]}` must be quoted or left out")
        if not words or not words[0] or re.match(r"\w+=", words[0]):
            raise ValueError("it must start with a program")
        if words[0].endswith(":*"):
            raise ValueError("a space, not a colon, goes before `*`")
        self._words = words
        self._strict = _pattern(words)
        self._wide = _pattern([base_name(words[0]), *words[1:], "*"])
        self.is_exact = "*" not in text
        self.is_everything = set(words) == {"*"}

    def allows(self, words: Sequence[str]) -> bool:
        program, named = words[0], self._words[0]
        # A `*` must not turn a name into a path, or lead out of a folder.
        is_elsewhere = ("/" in program and "/" not in named) or program.count("../") > named.count("../")
        return (named == "*" or not is_elsewhere) and star_fits(self._strict, _line(words))

    def names(self, inner: Sequence[str]) -> bool:
        """Whether it spells out a command that its own starts, as `timeout * pytest *` does."""
        starts = [at for at, word in enumerate(self._words) if at and word == inner[0] and "*" not in word]
        return any(star_fits(_pattern(self._words[at:]), _line(inner)) for at in starts)

    def catches(self, words: Sequence[str]) -> Fit:
        if UNKNOWN in words[0]:
            return Fit.YES if self.is_everything else Fit.MAYBE
        line = _line([base_name(words[0]), *words[1:]])
        if star_fits(self._wide, line):
            return Fit.YES
        known, is_open, _ = line.partition(UNKNOWN)
        start = self._wide.partition("*")[0]
        return Fit.MAYBE if is_open and (known.startswith(start) or start.startswith(known)) else Fit.NO
