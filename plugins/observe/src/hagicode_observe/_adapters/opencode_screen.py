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
_NOT_SPEECH = (
    r"\s*(?:[→←✱⚙◈◇%] (?:Read|List|Explored|Asked|Skill|Loaded|Edit|Write|Patch|Glob|Grep|Web\w*|\w+_\w+)\b"
    r"|\S .*(?:Task|Subagent) — |↳ |(?:[+-] )?Thought(?::| ·)|Thinking:|\S+ down view subagents)"
)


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
    return _read_turn(_without_blank_end(above[:-1]), above[-1])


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
        if barred < len(rows) - 1:
            return layout.ended("interrupted")
        block = rows[layout.last_match(rf"(?!{_BARRED})", rows) + 1 :]
        return layout.ended("turn_failed", message=" ".join(" ".join(block).replace("┃", "").split()))
    start = max(barred, layout.last_match(_NOT_SPEECH, rows), layout.last_match(r"\s*▣ ", rows))
    body = rows[start + 1 :]
    if start >= 0 and "Thinking:" in rows[start]:
        body = list(itertools.dropwhile(str.strip, body))
    words = textwrap.dedent("\n".join(body)).strip()
    ending = words.rpartition("\n\n")[2]
    if "▣" not in summary and ending.startswith("Error: "):
        return layout.ended("turn_failed", message=" ".join(ending.split()[1:]))
    return layout.ended(answer=words if words and start >= 0 else None)  # Else its beginning has left the screen.
