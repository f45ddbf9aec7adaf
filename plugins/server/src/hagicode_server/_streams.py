"""Server-sent events. sse-starlette's tasks and locks for each client doubled the delay under load."""

import contextlib
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from types import FrameType

import anyio
from starlette.responses import StreamingResponse

from hagicode_server._journal import Journal

_HEARTBEAT_SECONDS = 15


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


def stream(journal: Journal, after: int) -> EventStream:
    async def pages() -> AsyncIterator[bytes]:
        async for page in journal.follow(after):
            yield "".join([f"id: {id}\ndata: {line}\n\n" for id, line in page]).encode() or b": alive\n\n"

    return EventStream(pages(), headers={"X-Accel-Buffering": "no"})


async def tend(journals: Callable[[], Iterable[Journal]], signalled: threading.Event) -> None:
    """Keeps quiet streams open through proxies, and ends all of them when the web server is asked to stop."""
    beaten_at = time.monotonic()
    while True:
        await anyio.sleep(0.5)
        if signalled.is_set():
            signalled.clear()
            for journal in journals():
                journal.drop_followers()
        if time.monotonic() - beaten_at > _HEARTBEAT_SECONDS:
            beaten_at = time.monotonic()
            for journal in journals():
                journal.wake()


@contextlib.contextmanager
def overhearing_signals(signalled: threading.Event) -> Iterator[None]:
    """A web server leaves the lifespan, and so stops the agents, only once every response has ended."""
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    theirs = {number: handler for number, handler in handlers.items() if is_main and callable(handler)}

    def overhear(number: int, frame: FrameType | None) -> None:
        signalled.set()
        theirs[signal.Signals(number)](number, frame)

    for number in theirs:
        signal.signal(number, overhear)
    try:
        yield
    finally:
        for number, handler in theirs.items():
            if signal.getsignal(number) is overhear:
                signal.signal(number, handler)
