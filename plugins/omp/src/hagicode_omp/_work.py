"""Reads background jobs and plans out of OMP's tool results."""

from typing import Any

import attrs

from hagicode import PlanUpdate, WorkItem, WorkSnapshot
from hagicode.plugin import Frame, Mapped, as_dict, as_dicts, as_str, plan_step


class Jobs:
    """The background jobs of one turn."""

    def __init__(self) -> None:
        self._items: dict[str, WorkItem] = {}

    @property
    def are_running(self) -> bool:
        return any(item.status == "running" for item in self._items.values())

    def started_one_in(self, results: Frame) -> bool:
        return any(id in self._items for id in job_ids(results))

    def start(self, details: Frame, input: Frame) -> list[Mapped]:
        job = as_dict(details.get("async"))
        if not (id := as_str(job.get("jobId"))) or job.get("state") != "running":
            return []
        command = as_str(input.get("command"))
        kind: Any = "subagent" if job.get("type") == "task" else "command"
        self._items[id] = WorkItem(id, kind, command or id, command=command or None)
        return [WorkSnapshot(tuple(self._items.values()))]

    def finish(self, status: Any, ids: list[str] | None = None) -> list[Mapped]:
        """Gives `status` to these running jobs, by default to all."""
        ended = [id for id, item in self._items.items() if item.status == "running" and (ids is None or id in ids)]
        self._items.update({id: attrs.evolve(self._items[id], status=status) for id in ended})
        return [WorkSnapshot(tuple(self._items.values()))] if ended else []


def job_ids(results: Frame) -> list[str]:
    """The jobs of an `async-result` message."""
    return [as_str(job.get("jobId")) for job in as_dicts(as_dict(results.get("details")).get("jobs"))]


def plan_in(details: Frame) -> list[Mapped]:
    if "phases" not in details:
        return []
    tasks = [task for phase in as_dicts(details["phases"]) for task in as_dicts(phase.get("tasks"))]
    steps = [plan_step(task.get("content"), task.get("status")) for task in tasks if task.get("status") != "abandoned"]
    return [PlanUpdate(tuple(steps))]
