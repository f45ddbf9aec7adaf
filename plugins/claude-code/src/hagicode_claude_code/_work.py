"""Background subagents, commands and monitors, and how long a turn waits for each."""

import time
from collections.abc import Iterator
from typing import Any, Literal

import attrs

from hagicode import WorkItem, WorkSnapshot
from hagicode.plugin import Alarm, Frame, Mapped, as_dict, as_dicts, as_float, as_str
from hagicode_claude_code._options import ClaudeCodeOptions

OVERDUE = "hagicode_overdue"

_COMMAND_CHARACTERS = 200
_ENDINGS: dict[str, Literal["completed", "failed", "stopped"]] = {
    "completed": "completed",
    "failed": "failed",
    "killed": "stopped",
    "stopped": "stopped",
}


class Work:
    def __init__(self, options: ClaudeCodeOptions) -> None:
        self._limits = {
            "subagent": options.subagent_timeout,
            "subagent_work": options.subagent_work_timeout,
            "command": options.background_command_timeout,
            "grace": options.background_grace,
        }
        self.items: dict[str, WorkItem] = {}
        self._calls: dict[str, tuple[str, Frame]] = {}
        self._shown: tuple[WorkItem, ...] = ()
        self._own: set[str] = set()
        # Finished work of which the agent has not heard. The CLI starts a turn for each, in this order.
        self._news: list[str] = []

    @property
    def running(self) -> list[str]:
        return [item.id for item in self.items.values() if item.status == "running"]

    @property
    def blocks(self) -> bool:
        return any(item.blocking for item in self.items.values())

    def begin_turn(self) -> None:
        self.items = {id: attrs.evolve(self.items[id], blocking=False) for id in self.running}
        self._shown = tuple(self.items.values())
        self._calls.clear()
        self._own.clear()

    def take_news(self) -> bool:
        """Whether a turn that the CLI begins by itself is about our turn's work. A monitor's event has no frame."""
        return self._news.pop(0) in self._own if self._news else bool(self._own)

    def take_all_news(self) -> bool:
        """Whether any of it was about our turn's work."""
        news, self._news = self._news, []
        return not self._own.isdisjoint(news)

    def note_call(self, id: str, name: str, input: Frame) -> None:
        """Only its tool call tells a monitor from a command, and gives its timeout."""
        if name in ("Bash", "Monitor"):
            self._calls[id] = (name, input)

    def update(self, subtype: str, frame: Frame) -> Iterator[Mapped]:
        id = as_str(frame.get("task_id"))
        if subtype == "task_started" and frame.get("is_backgrounded") is not False:
            yield from self._start(frame)
        elif subtype == "background_tasks_changed":
            live = {as_str(task.get("task_id")): task for task in as_dicts(frame.get("tasks"))}
            for gone in set(self.running) - set(live):
                yield from self.finish(gone, "completed")
            # A foreground command that is moved to the background has no second task_started.
            for new in [task for id, task in live.items() if id not in self.items]:
                yield from self._start(new)
        elif status := _ENDINGS.get(as_str(frame.get("status") or as_dict(frame.get("patch")).get("status"))):
            yield from self.finish(id, status, as_str(frame.get("summary")) or None)
            is_news = subtype == "task_notification" and status != "stopped"
            if is_news and id in self.items and self.items[id].parent_id is None:
                self._news.append(id)
        yield from self.snapshot()

    def _start(self, task: Frame) -> Iterator[Mapped]:
        if not (id := as_str(task.get("task_id"))):
            return
        tool, input = self._calls.get(as_str(task.get("tool_use_id")), ("", {}))
        parent = as_str(task.get("parent_task_id")) or None
        is_agent = task.get("task_type") == "local_agent"
        limit = self._limits["subagent"] if is_agent else self._command_limit(parent, input)
        if id not in self.running and (parent is None or parent in self._own):
            self._own.add(id)
        started = self.items[id].started_at if id in self.running else None
        started = started or (as_float(task.get("start_time")) or 0) / 1000 or time.time()
        self.items[id] = WorkItem(
            id,
            "subagent" if is_agent else "monitor" if tool == "Monitor" else "command",
            as_str(task.get("description")),
            parent_id=parent,
            command=as_str(input.get("command"))[:_COMMAND_CHARACTERS] or None,
            started_at=started,
            deadline_at=started + limit if limit else None,
            blocking=limit != 0,
        )
        yield Alarm(id, limit or None, {"type": OVERDUE, "task_id": id})

    def _command_limit(self, parent: str | None, input: dict[str, Any]) -> float | None:
        if parent:
            return self._limits["subagent_work"]
        if (own_ms := as_float(input.get("timeout_ms") or input.get("timeout"))) and own_ms > 0:
            return None if self._limits["grace"] is None else own_ms / 1000 + self._limits["grace"]
        return self._limits["command"]

    def finish(
        self, id: str, status: Literal["completed", "failed", "stopped"], summary: str | None = None
    ) -> Iterator[Mapped]:
        if item := self.items.get(id):
            self.items[id] = attrs.evolve(item, status=status, summary=summary or item.summary, blocking=False)
            yield Alarm(id, None)

    def snapshot(self) -> Iterator[Mapped]:
        if (items := tuple(self.items.values())) != self._shown:
            self._shown = items
            yield WorkSnapshot(items)
