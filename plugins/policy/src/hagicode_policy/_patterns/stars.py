"""Matching with `*`, and the answer of a pattern that was shown only a part of the truth."""

import enum


class Fit(enum.IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


def star_fits(pattern: str, text: str) -> bool:
    """One pass, since the earliest place for each piece leaves most room for the rest."""
    first, *pieces = pattern.split("*")
    if not pieces:
        return text == first
    last = pieces.pop()
    at, end = len(first), len(text) - len(last)
    if at > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in pieces:
        if (at := text.find(piece, at, end)) < 0:
            return False
        at += len(piece)
    return True
