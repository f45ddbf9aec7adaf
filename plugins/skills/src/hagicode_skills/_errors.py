"""This plugin's exceptions."""

from datetime import datetime

from hagicode import HagicodeError


class SkillsError(HagicodeError):
    """The root of this plugin's exceptions."""


class RequestFailed(SkillsError):
    """A server could not be reached, or refused. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RequestTimeout(RequestFailed):
    """A call passed its deadline."""


class AccessDenied(RequestFailed):
    """The server wants a token, or another one."""


class RateLimited(RequestFailed):
    """Too many requests. `retry_at` is when the server allows more, if it said."""

    def __init__(self, message: str, *, status: int | None = None, retry_at: datetime | None = None) -> None:
        super().__init__(message, status=status)
        self.retry_at = retry_at


class NotFound(SkillsError):
    """There is no such page, index, repository or skill."""


class InvalidResponse(SkillsError):
    """A server's answer does not follow the protocol, or is too large."""


class InvalidSkill(SkillsError):
    """A skill is malformed, too large, or unsafe to write to disk."""


class DigestMismatch(InvalidSkill):
    """What was downloaded is not what the source announced."""


class AlreadyInstalled(SkillsError):
    """Something is in the skill's place."""
