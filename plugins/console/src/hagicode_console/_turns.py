"""A session and its turns, shown as they go and stopped on request."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from typing import Any

import hagicode
from hagicode import Options, Provider, Result, Session, TurnEnded, TurnFailed
from hagicode_console._host import INTERRUPTED, Host
from hagicode_console._text import one_line
from hagicode_console._view import View


@contextlib.asynccontextmanager
async def shown_session(
    host: Host, view: View, provider: Provider, options: Mapping[str, Any]
) -> AsyncIterator[Session | Result]:
    """An open session. If the start failed or was stopped, its result instead, which was shown like a turn's."""
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(view.close)
        opening = hagicode.open_session(provider.name, **options)
        view.folder = f"{Options(cwd=options.get('cwd')).workdir}{os.sep}"
        view.allows_all = options.get("permissions") == "allow"
        opened: Session | Result = Result(status="cancelled")
        view.begin(f"Starting {one_line(provider.title or provider.name)}")
        try:
            with host.stoppable():
                opened = await stack.enter_async_context(opening)
        except TurnFailed as failure:
            opened = failure.result
        if isinstance(opened, Result):
            view.show(TurnEnded(opened))
        yield opened


async def shown_turn(host: Host, view: View, session: Session, prompt: str, **arguments: Any) -> Result:
    async with session.stream(prompt, **arguments) as turn:
        view.begin("Waiting")
        with host.stoppable():
            async for event in turn:
                view.show(event)
                if host.output.is_behind:
                    await host.output.drain()
        await session.interrupt()
        async for event in turn:
            view.show(event)
    return turn.result


def exit_status(host: Host, result: Result) -> int:
    return {"completed": 0, "failed": 1, "cancelled": host.stopped or INTERRUPTED}[result.status]
