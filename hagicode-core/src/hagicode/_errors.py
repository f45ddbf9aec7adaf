"""Every exception that leaves the library."""

from hagicode._results import ErrorKind, Result, StopReason

_REMEDIES: dict[ErrorKind | StopReason | None, str] = {
    "auth": "Log in with the CLI itself, or check the API key.",
    "rate_limit": "Wait and try again, or check the account's quota and credit.",
    "model": "Check the request, and the model's name: `hagicode models` and hagicode.models() list them.",
    "session_not_found": "Check the id with `hagicode sessions`, or leave out `resume` to start a new conversation.",
    "crashed": "Check the CLI's version and arguments.",
    "timeout": "Raise the limit, or resume the conversation.",
    "protocol": "Compare the CLI's version with the tested one in `hagicode providers`.",
    "invalid_output": "Simplify the schema, or say more in the prompt.",
    "token_limit": "Ask for a shorter answer, or raise the model's output limit.",
    "refusal": "Reword the prompt; the same one is likely to be refused again.",
    "context_limit": "Shorten the prompt, start a new conversation, or choose a model with a larger context.",
    "turn_limit": "Raise the CLI's limit, or send another prompt to have it go on.",
    "blocked": "Change the prompt, or the hook that blocks it.",
    "empty": "Try again; if it stays empty, check the model's name and the account's quota.",
    "budget": "Raise the budget, or ask for less.",
}


class HagicodeError(Exception):
    """The root of all our exceptions."""


class UsageError(HagicodeError):
    """The call or the set-up is wrong; trying again will not help."""


class InvalidOption(UsageError, ValueError):
    """An option or argument is unknown or has a bad value."""


class Unsupported(UsageError):
    """The provider or the system cannot do what was asked."""


class UnknownProvider(UsageError):
    """No installed plugin has that name, or the plugin does not load."""


class ExecutableNotFound(UsageError):
    """The program is not installed, or cannot be started."""


class PoolTimeout(HagicodeError):
    """Every pooled session stayed busy for the whole wait."""


class TurnFailed(HagicodeError):
    """A turn or a handshake failed. `result.error` has the kind, the exit code and stderr."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        error = self.result.error
        if error is None:
            return "The turn failed."
        remedy = _REMEDIES.get(self.result.stop_reason) or _REMEDIES.get(error.kind, "")
        return f"{error.kind}: {error.message.rstrip('. ')}. {remedy}".rstrip()
