"""The signals that ask a command to stop."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextlib.contextmanager
def on_stop_signal(handler: Callable[[int], object]) -> Iterator[None]:
    """In this block, the running asyncio loop calls `handler` with the number of each SIGINT, SIGTERM or SIGHUP.

    On Windows, Ctrl-Break counts too. All but SIGINT stay ignored if they were, as under `nohup`.
    """
    import asyncio  # noqa: PLC0415 - commands with no event loop start sooner without it.

    loop = asyncio.get_running_loop()
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    wanted = [number for number in _SIGNALS if number == signal.SIGINT or before[number] != signal.SIG_IGN]
    for number in wanted:
        if sys.platform == "win32":
            signal.signal(number, lambda got, _: loop.call_soon_threadsafe(handler, got))
        else:  # With `signal.signal`, one that came just as the loop went to sleep would not wake it.
            loop.add_signal_handler(number, handler, number)
    try:
        yield
    finally:
        for number in wanted:
            if sys.platform != "win32":
                loop.remove_signal_handler(number)
            signal.signal(number, before[number])
