"""Runs one task on many agents, or a batch of tasks, each in its own Git worktree and branch."""

from hagicode_fanout._batch import fan_out, run_batch
from hagicode_fanout._clone import run_in_clone
from hagicode_fanout._git import GitError
from hagicode_fanout._limits import Limits
from hagicode_fanout._reports import Changes, Report, winner
from hagicode_fanout._settings import parse_agent_settings
from hagicode_fanout._task_file import read_tasks
from hagicode_fanout._tasks import Executor, Job, Task

__all__ = [
    "Changes",
    "Executor",
    "GitError",
    "Job",
    "Limits",
    "Report",
    "Task",
    "fan_out",
    "parse_agent_settings",
    "read_tasks",
    "run_batch",
    "run_in_clone",
    "winner",
]
