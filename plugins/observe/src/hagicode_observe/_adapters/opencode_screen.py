"""Reads OpenCode's screen. Prompts, tool output and dialogs stand behind a `┃`; a turn ends with a summary row."""

import itertools
import re
import textwrap
from collections.abc import Sequence

from wcwidth import wcwidth

from hagicode_observe._adapters import layout
from hagicode_observe._states import Reading, State

_BUSY = r".*\besc (?:again to )?interrupt"
_FOOTER = rf"{_BUSY}|.*\bctrl\+p commands|\s*╹▀"
_PERMISSION = r"\s*┃.*(?:△ (?:Permission required|Always allow|Reject permission)|Allow once .* Reject)"
_QUESTION = r"\s*┃.*\besc dismiss"
_BARRED = r"\s{0,3}┃"
_DURATION = r" · (?:\d+(?:\.\d+)?(?:ms|s|m|h) ?)+(?: ·|$)"
_SUMMARY = rf"\s*▣ |\s*\S.* · \S.*(?:{_DURATION}| · interrupted$)"
_LIKE_THE_INTERFACE = (
    r"\s*(?:[→←✱⚙◈◇%↳▣] |[^\w\s-] .*(?:Task|Subagent) — |(?:[+-] )?Thought(?::| ·)|Thinking:|\S+ down view subagents)"
)
# A whole paragraph of these is the interface's. A model writes the same glyphs, but not in these forms.
_FORMS = (
    r"(?:→ (?:Read|List)|← (?:Edit|Write|Patch)|↳ Loaded) (?:\S*[./]\S*|.* \[\w+=.*])",
    r'(?:✱ (?:Glob|Grep)|→ Skill|[◈◇] [\w ]*Search) ".*',
    r"% WebFetch \S+|⚙ \w+_[\w-]+(?: \[.*])?",
    r"→ Explored: \d+ \w+(?:, \d+ \w+)*|→ Asked \d+ questions?",
    r"[✓✗] \S+ (?:Subagent — .*|Task — .*\n↳ .*)|\S+ down view subagents",
    r"\+ Thought(?::| ·) (?:.* )?\d[\d.]*m?s",
    r"▣  \S.* · .*",
)
_INTERFACE = re.compile(rf"(?:(?>(?:{'|'.join(_FORMS)})\n))+")
# Text is drawn a moment after the room for it, and after a list's marks.
_HALF_DRAWN = re.compile(r"\A\n\n|\n\n\Z|^ *(?:-|\d+\.)$", re.MULTILINE)


def read_rows(rows: Sequence[str]) -> Reading | None:
    """Only the lowest footer or dialog counts: what stands above it is old, or somebody's text."""
    footer = layout.last_match(_FOOTER, rows)
    permission, question = layout.last_match(_PERMISSION, rows), layout.last_match(_QUESTION, rows)
    if max(permission, question) > footer:
        return layout.waiting("permission" if permission > question else "question")
    if footer < 0:
        return None
    if re.match(_BUSY, rows[footer]):
        return layout.RUNNING
    above = _without_blank_end(_conversation(rows[: footer + 1]))
    if not above or not re.match(_SUMMARY, above[-1]):
        return Reading(State.READY, confidence="medium")
    return _read_turn(above[:-1], above[-1])


def _without_blank_end(rows: Sequence[str]) -> Sequence[str]:
    return rows[: layout.last_match(r"\s*\S", rows) + 1]


def _conversation(rows: Sequence[str]) -> Sequence[str]:
    """What stands above the input box, without the panels that a wide terminal has beside it."""
    edge = layout.last_match(r".*╹▀", rows)
    if edge >= 0:
        left, right = rows[edge].index("╹"), rows[edge].rindex("▀") + 1
        rows = [_columns(row, left, right) for row in rows[:edge]]
    else:
        rows = _without_blank_end(rows[:-1])
    return rows[: layout.last_match(rf"(?!{_BARRED})", rows) + 1]


def _columns(row: str, left: int, right: int) -> str:
    ends = itertools.accumulate(1 if character == "\ufe0f" else max(wcwidth(character), 0) for character in row)
    return "".join(character for character, end in zip(row, ends, strict=True) if left < end <= right).rstrip()


def _read_turn(rows: Sequence[str], summary: str) -> Reading:
    if summary.endswith("· interrupted"):
        return layout.ended("interrupted")
    barred = layout.last_match(_BARRED, rows)
    if not re.search(_DURATION, summary):  # 1.x: an error behind a bar, or else a call that was refused.
        if any(rows[barred + 1 :]):
            return layout.ended("interrupted")
        block = rows[layout.last_match(rf"(?!{_BARRED})", rows[: barred + 1]) + 1 :]
        return layout.ended("turn_failed", message=" ".join(" ".join(block).replace("┃", "").split()))
    turn = rows[barred + 1 :]
    paragraphs = [list(group) for has_text, group in itertools.groupby(turn, bool) if has_text]
    if "▣" not in summary and paragraphs and paragraphs[-1][0].lstrip().startswith("Error: "):
        return layout.ended("turn_failed", message=" ".join(" ".join(paragraphs[-1]).split()[1:]))
    return layout.ended(answer=_answer(turn, has_its_start=barred >= 0))


def _answer(turn: Sequence[str], *, has_its_start: bool) -> str | None:
    """What follows the interface's last row. None if a row could be either's, or the start has left the screen."""
    last = layout.last_match(_LIKE_THE_INTERFACE, turn)
    if last < 0 and not has_its_start:
        return None
    if last >= 0:
        paragraph = turn[layout.last_match("$", turn[:last]) + 1 : last + 1]
        ends_there = not any(turn[last + 1 : last + 2])
        if not ends_there or not _INTERFACE.fullmatch("".join(f"{row.strip()}\n" for row in paragraph)):
            return None
    text = textwrap.dedent("\n".join(turn[last + 1 :]))
    return None if _HALF_DRAWN.search(text) else text.strip() or None
