"""This plugin's exceptions."""

from hagicode import HagicodeError, UsageError


class WaitFailed(HagicodeError):
    """The agent exited before it got to the wanted state. `screen` is what it showed last."""

    def __init__(self, problem: str, screen: str) -> None:
        super().__init__(problem, screen)
        self.screen = screen

    def __str__(self) -> str:
        return f"{self.args[0]} Its screen:\n{self.screen}"


class WaitTimeout(WaitFailed, TimeoutError):
    """The agent did not get to the wanted state in time."""


class HookFileError(UsageError):
    """A settings file cannot be read or changed, and was left as it was."""
