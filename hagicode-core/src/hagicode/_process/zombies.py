"""As PID 1 of a container without an init, we inherit the agents' orphans, and nobody else will reap them.

The host's own children must be left to it, but a zombie has no environment to be known by. It does keep its resource
limits, which it inherited. So each tree gets a number in the limit on file locks, which Linux does not enforce.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterable

import psutil

_RLIMIT_LOCKS = 10
_MARK = 0x4841 << 32  # Plus the root's id.
_SWEEP_SECONDS = 1

_lock = threading.Lock()
_sweeper: threading.Thread | None = None


def fall_to_us() -> bool:
    return sys.platform == "linux" and os.getpid() == 1


def claim(root: int, processes: Iterable[psutil.Process]) -> None:
    """Has these and their later offspring reaped, but for `root`: whoever started that one waits for it."""
    global _sweeper  # noqa: PLW0603
    if sys.platform != "linux":
        return
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError, ValueError):
            process.rlimit(_RLIMIT_LOCKS, (_MARK + root, process.rlimit(_RLIMIT_LOCKS)[1]))
    with _lock, contextlib.suppress(RuntimeError):  # Without a thread, each close still reaps.
        if _sweeper is None:
            sweeper = threading.Thread(target=_sweep, name="hagicode-zombies", daemon=True)
            sweeper.start()
            _sweeper = sweeper


def reap(session: int = 0) -> bool:
    """Reaps the dead that were claimed or are in `session`. Gives whether any claimed process may be left."""
    if sys.platform != "linux":
        return False
    any_left = False
    try:
        host = psutil.Process()
        children, inherited = host.children(), host.rlimit(_RLIMIT_LOCKS)[0] - _MARK  # We may be another's agent.
    except (psutil.Error, OSError):
        return True
    for child in children:
        with contextlib.suppress(psutil.Error, OSError):
            root = child.rlimit(_RLIMIT_LOCKS)[0] - _MARK
            if root == inherited or not 0 <= root < 2**32:
                if not session or os.getsid(child.pid) != session:
                    continue
                root = session
            any_left = True
            if child.pid != root:
                os.waitpid(child.pid, os.WNOHANG)
    return any_left


def _sweep() -> None:
    """For those that end while their session lives, or that `keep_detached` let outlive it."""
    global _sweeper  # noqa: PLW0603
    while True:
        time.sleep(_SWEEP_SECONDS)
        with _lock:
            if not reap():
                _sweeper = None
                return
