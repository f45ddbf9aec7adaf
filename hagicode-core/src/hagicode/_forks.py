"""What a forked child may do with the objects that it inherits: nothing."""

import os
from collections.abc import Callable

from hagicode._errors import UsageError


def after_fork(function: Callable[[], None]) -> None:
    """Has each forked child call `function`."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


class Origin:
    """The process in which something was made."""

    __slots__ = ("_pid",)

    def __init__(self) -> None:
        self._pid = os.getpid()

    @property
    def is_here(self) -> bool:
        # Not a flag that a fork hook sets: uWSGI forks without running those.
        return self._pid == os.getpid()

    def require(self) -> None:
        if self._pid != os.getpid():
            raise UsageError(
                f"This session, turn or pool belongs to process {self._pid}, and cannot be used after a fork. "
                "Open a new one in this process; under gunicorn, in the worker."
            )
