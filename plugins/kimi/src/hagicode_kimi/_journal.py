"""Kimi 2.1 says `end_turn` after a cut-off reply or a failed model call. The truth is in its session's journal."""

import glob
import os
import time
from collections.abc import Mapping
from pathlib import Path

import anyio
import attrs

from hagicode.plugin import Frame, as_dict, as_float, as_str, parse_frame
from hagicode_kimi._home import kimi_home

_POLL_SECONDS = 0.01


def _milliseconds() -> int:
    return int(time.time() * 1000)


@attrs.define
class _Turn:
    id: str
    finish: str = ""
    replies: list[str] = attrs.field(factory=list)  # One for each model call since the last tool call.
    own_tasks: set[str] = attrs.field(factory=set)
    has_digressed: bool = False

    def add(self, record: Frame) -> None:
        event, origin = as_dict(record.get("event")), as_dict(as_dict(record.get("message")).get("origin"))
        if record.get("type") == "task.started":
            self.own_tasks.add(as_str(as_dict(record.get("info")).get("taskId")))
        elif origin.get("kind") == "task" and as_str(origin.get("taskId")) not in self.own_tasks:
            # After the answer, Kimi has the model reply to the end of an earlier turn's background work.
            self.has_digressed |= self.finish in ("end_turn", "max_tokens")
        elif self.has_digressed or str(event.get("turnId")) != self.id:
            return
        elif event.get("type") == "step.begin":
            self.replies.append("")
        elif event.get("type") == "content.part" and self.replies:
            self.replies[-1] += as_str(as_dict(event.get("part")).get("text"))
        elif event.get("type") == "tool.call":
            self.replies = []
        elif event.get("type") == "step.end":
            self.finish = as_str(event.get("finishReason"))

    def account(self, ended: Frame) -> Frame:
        """It has an `answer` only if that is not what was streamed."""
        account = {"reason": ended.get("reason"), "error": ended.get("error"), "finish": self.finish}
        answer = ""
        for reply in self.replies:  # After a broken stream, the model sees the fragment. It goes on, or repeats it.
            answer = reply if reply.startswith(answer) else answer + reply
        return {**account, "answer": answer} if self.has_digressed or answer != "".join(self.replies) else account


@attrs.define
class Journal:
    _path: Path | None = None
    _offset: int = 0
    _started_at: int = attrs.field(factory=_milliseconds)
    _prompted_at: int = attrs.field(factory=_milliseconds)
    _is_in_its_own_turn: bool = False
    _turn: _Turn | None = None
    _account: Frame | None = None

    @property
    def is_found(self) -> bool:
        return self._path is not None

    def find(self, env: Mapping[str, str], cwd: Path, session_id: str) -> None:
        sessions = kimi_home(env, cwd) / "sessions"
        for folder in glob.glob(f"*/{glob.escape(session_id)}", root_dir=sessions):
            self._path = sessions / folder / "agents/main/wire.jsonl"

    async def begin_turn(self) -> None:
        """Waits for the end of a turn that Kimi began by itself. It would queue a prompt, and run it unseen."""
        while await self._catch_up() and self._is_in_its_own_turn:  # noqa: ASYNC110
            await anyio.sleep(10 * _POLL_SECONDS)
        self._prompted_at, self._turn, self._account = _milliseconds(), None, None

    async def account(self, patience: float) -> Frame:
        """How the turn ended; empty if that is not written in time."""
        deadline = time.monotonic() + patience
        while True:
            is_last_look = time.monotonic() > deadline
            await self._catch_up()
            if self._account or is_last_look:
                return self._account or ({"reason": "queued"} if self._is_in_its_own_turn else {})
            await anyio.sleep(_POLL_SECONDS)

    async def _catch_up(self) -> bool:
        try:
            if self._path is not None:
                await anyio.to_thread.run_sync(self._read, self._path)
        except OSError:  # It is not written yet, or not ours to read. The turn then has no stop reason.
            return False
        return True

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            if file.seek(0, os.SEEK_END) < self._offset:  # It was written anew.
                self._offset = 0
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._add(as_dict(parse_frame(line.decode(errors="replace"))))

    def _add(self, record: Frame) -> None:
        kind, written_at = record.get("type"), as_float(record.get("time")) or 0
        is_ours = as_dict(record.get("origin")).get("kind") in ("user", "skill_activation")
        if kind in ("turn.prompt", "turn.ended") and written_at >= self._started_at:
            self._is_in_its_own_turn = kind == "turn.prompt" and not is_ours
        if self._account or written_at < self._prompted_at:
            return
        if self._turn is None:
            if kind == "turn.prompt" and is_ours:
                self._turn = _Turn(str(record.get("turnId")))
            elif kind == "prompt.completed" and record.get("reason") == "blocked":
                self._account = {"reason": "blocked"}
        elif kind == "turn.ended" and str(record.get("turnId")) == self._turn.id:
            self._account = self._turn.account(record)
        else:
            self._turn.add(record)
