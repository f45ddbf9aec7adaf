"""Looks for unfinished scripts in Codex's file of a conversation, since a resumed one gives no raw items.

The finding is fed to the mapper as a frame. So it is recorded, and a replay, which has no such file, ends alike.
"""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

import anyio
import attrs
from attrs import field

from hagicode.plugin import Frame, Wire, as_dict, as_str
from hagicode_codex._scripts import Scripts

SCRIPTS_CHECKED = "hagicode/scriptsChecked"

_PATIENCE_SECONDS = 2
_POLL_SECONDS = 0.1
_TURN_MARK = re.compile(rb'"type":"event_msg","payload":\{"type":"task_(started|complete)"')


@attrs.define
class Rollouts:
    """The files of a resumed thread and its subagents, how far each is read, and the turns that await a finding."""

    paths: dict[str, Path] = field(factory=dict)
    offsets: dict[str, int] = field(factory=dict)
    unchecked: set[str] = field(factory=set)

    async def skip_the_past(self) -> None:
        for thread, path in self.paths.items():
            with contextlib.suppress(OSError):
                self.offsets[thread] = (await anyio.Path(path).stat()).st_size

    async def check(self, thread: str, turn: str, wire: Wire) -> None:
        unfinished = None
        with anyio.move_on_after(_PATIENCE_SECONDS):
            while turn in self.unchecked:
                with contextlib.suppress(OSError, ValueError):
                    unfinished = await anyio.to_thread.run_sync(self._read, thread, turn, abandon_on_cancel=True)
                if unfinished is not None:
                    break
                await anyio.sleep(_POLL_SECONDS)
        if turn in self.unchecked:
            await wire.feed(_finding(turn, unfinished))

    def _read(self, thread: str, turn: str) -> bool | None:
        """Whether the turn left a script; `None` unless the file holds the turn from its start to its end."""
        if (path := self.paths.get(thread) or self._find(thread)) is None:
            return None
        scripts, began = Scripts(), False
        with path.open("rb") as file:
            file.seek(self.offsets.get(thread, 0))
            for line in file:
                if not line.endswith(b"\n"):  # Codex is still writing it.
                    break
                if (mark := _TURN_MARK.search(line)) and turn.encode() in line:
                    if began and mark[1] == b"complete":
                        self.offsets[thread] = file.tell()
                        return bool(scripts.cells)
                    began = mark[1] == b"started"
                elif began and b'"call_id"' in line:
                    scripts.read(thread, as_dict(as_dict(json.loads(line)).get("payload")))
        return None

    def _find(self, subagent: str) -> Path | None:
        """Codex does not name a subagent's file. All lie in sessions/YEAR/MONTH/DAY."""
        for sessions in [folder for path in self.paths.values() for folder in path.parents[3:4]]:
            for path in sessions.glob(f"*/*/*/rollout-*-{subagent}.jsonl"):
                return path
        return None


def _finding(turn: str, unfinished: bool | None) -> Frame:
    return {"method": SCRIPTS_CHECKED, "params": {"turnId": turn, "unfinished": unfinished}}


def add_findings(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Upgrades a recording from before the check, whose process went on after each turn."""
    methods = [as_dict(entry.get("data")).get("method") for entry in entries]
    if "thread/resume" not in methods or SCRIPTS_CHECKED in methods:
        return entries
    upgraded = []
    for entry, method in zip(entries, methods, strict=True):
        upgraded.append(entry)
        if method == "turn/completed":
            turn = as_dict(as_dict(entry["data"].get("params")).get("turn"))
            upgraded.append({**entry, "data": _finding(as_str(turn.get("id")), unfinished=False)})
    return upgraded
