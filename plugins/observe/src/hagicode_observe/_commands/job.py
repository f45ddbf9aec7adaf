"""Runs `PROGRAM ARGS...` as the foreground job of this terminal, as a shell would. A script for `hagicode watch`.

The kernel ignores Ctrl-Z for a session's leader, and an agent that suspends itself would hang. So this leads the
session, and stops and ends whenever the agent does.
"""

import contextlib
import os
import signal
import sys

_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGCONT")


def _become(argv: list[str]) -> None:
    os.setpgid(0, 0)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpid())
    for number in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores the last two.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(argv[0], argv)
    except OSError as error:
        print(f"Error: {argv[0]} cannot be started: {error.strerror}.", file=sys.stderr)
    os._exit(126)


def _lead(job: int) -> None:
    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(OSError):
            os.killpg(job, number)

    for name in _PASSED_ON:
        signal.signal(getattr(signal, name), pass_on)
    while os.WIFSTOPPED(status := os.waitpid(job, os.WUNTRACED)[1]):
        os.kill(os.getpid(), signal.SIGSTOP)
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


if __name__ == "__main__":
    _lead(child) if (child := os.fork()) else _become(sys.argv[1:])
