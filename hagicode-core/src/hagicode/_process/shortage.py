"""Failures that are the machine's, so that trying again can help."""

import contextlib
import errno
import os
from collections.abc import Iterator

from hagicode._errors import HagicodeError

_REMEDIES = {
    errno.EMFILE: "Close some files or raise `ulimit -n`",
    errno.ENFILE: "Close some files",
    errno.ENOMEM: "Free some memory",
    errno.EAGAIN: "End some processes or raise `ulimit -u`",
    errno.ENOSPC: "Free some disk space",
    errno.EDQUOT: "Free some disk space",
    errno.EFBIG: "Raise `ulimit -f`",
}


class Shortage(HagicodeError):
    """The host is out of descriptors, memory, processes or disk space."""


def shortage_in(error: BaseException, what: str) -> Shortage | None:
    """The shortage behind `error`, which may have been wrapped or renamed since. `what` says what failed."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, Shortage):
            return cause
        if (number := _number(cause)) in _REMEDIES:
            return Shortage(f"{what}: {os.strerror(number)}. {_REMEDIES[number]}, then try again.")
        cause = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause.__cause__
    return None


@contextlib.contextmanager
def naming_shortages(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if shortage := shortage_in(error, what):
            raise shortage from None
        raise


def _number(error: BaseException) -> int:
    if isinstance(error, OSError):
        return error.errno or 0
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return errno.EAGAIN
    return errno.ENOMEM if isinstance(error, MemoryError) else 0
