"""Serving and joining byte streams."""

import contextlib
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import ByteStream, SocketListener

BROKEN = (OSError, anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError)

_MOST_CONNECTIONS = 128  # Of one port. Each takes two of the host's descriptors.


async def serve(listener: SocketListener, handle: Callable[[ByteStream], Awaitable[None]]) -> None:
    room = anyio.Semaphore(_MOST_CONNECTIONS)

    async def attend(stream: ByteStream) -> None:
        try:
            with contextlib.suppress(*BROKEN):
                await handle(stream)
        finally:
            room.release()
            await anyio.aclose_forcefully(stream)

    async with anyio.create_task_group() as tasks:
        while True:
            await room.acquire()
            try:
                tasks.start_soon(attend, await listener.accept())
            except BROKEN:
                room.release()
                await anyio.sleep(0.05)


async def join(one: ByteStream, other: ByteStream) -> None:
    """Until both have ended, or one breaks."""

    async def pour(source: ByteStream, sink: ByteStream) -> None:
        try:
            async for data in source:
                await sink.send(data)
            await sink.send_eof()
        except BROKEN:
            if source is other:  # Otherwise its answer, sent before it stopped reading, may still be on the way.
                tasks.cancel_scope.cancel()
            else:
                tasks.cancel_scope.deadline = anyio.current_time() + 1

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pour, one, other)
        tasks.start_soon(pour, other, one)
