"""The sandboxes of a confined task: one for its agent, and one for each of its commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from hagicode import Unsupported
from hagicode.plugin import Launcher
from hagicode_fanout._environment import Environment
from hagicode_fanout._limits import Limits
from hagicode_fanout._tasks import Task


def require_confining(task: Task) -> None:
    """Before any checkout is made."""
    if Limits.taken_from(task.provider, task.options)[0].confine:
        from hagicode_confine import probe  # noqa: PLC0415

        if problem := probe().problem:
            raise Unsupported(problem)


class Sandboxes:
    """The private homes lie beside the checkout, so they go with it."""

    def __init__(self, environment: Environment) -> None:
        self._task, self._folder = environment.task, environment.folder
        self._limits, self._options = Limits.taken_from(self._task.provider, self._task.options)
        self._read = [environment.python_hook] * bool(environment.origin.roots)
        self._read += [environment.folder] * (environment.cwd != environment.folder)

    def agent_options(self) -> dict[str, Any]:
        if (wanted := self._limits.confine) is None:
            return dict(self._task.options)
        confine = attrs.evolve(wanted, read=[*wanted.read, *self._read], home=wanted.home or self._home("agent"))
        return attrs.evolve(self._limits, confine=confine).put_into(self._options)

    def launcher(self, on_warning: Callable[[str], object]) -> Launcher | None:
        """With a home of their own, since the agent's may hold its login."""
        if (wanted := self._limits.confine) is None:
            return None
        from hagicode_confine import launcher  # noqa: PLC0415

        confine = attrs.evolve(wanted, read=[*wanted.read, *self._read], home=self._home("commands"))
        return launcher(confine, on_warning=on_warning)

    def _home(self, owner: str) -> Path:
        return Path(f"{self._folder}.{owner}")
