"""The calls that open a session."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from hagicode._options import Options
from hagicode._process.shortage import naming_shortages
from hagicode._prompt import ImageSource
from hagicode._results import Result
from hagicode._session.setup import Setup, set_up

if TYPE_CHECKING:
    from hagicode._session.session import Session


async def _fork(setup: Setup, id: str) -> str:
    from hagicode._catalog.calls import fork  # noqa: PLC0415

    return await fork(setup, id)


@contextlib.asynccontextmanager
async def _session(setup: Setup, *, connect: bool) -> AsyncIterator["Session"]:
    # What only a running process needs is loaded with the first, so that a program that starts none does not pay.
    with naming_shortages("A session cannot be started"):
        from hagicode._session.conversation import Conversation  # noqa: PLC0415
        from hagicode._session.session import Session  # noqa: PLC0415

    conversation = Conversation(setup, fork=_fork)
    session = Session(conversation, setup)
    try:
        if connect:
            await conversation.open()
        yield session
    finally:
        session._is_open = False
        if session._origin.is_here:
            await conversation.close()


def open_session(provider: str | Options, **options: Any) -> AbstractAsyncContextManager["Session"]:
    """Starts a CLI and shakes hands, or raises `TurnFailed`. Leaving the block ends the CLI and all that it started."""
    return _session(set_up(provider, options), connect=True)


async def run(
    provider: str | Options,
    prompt: str,
    *,
    images: Iterable[ImageSource] = (),
    output: Any = None,
    interpret: bool = False,
    **options: Any,
) -> Result:
    """One turn in a session of its own. `timeout` includes the CLI's start. Raises `TurnFailed` if the turn fails."""
    async with _session(set_up(provider, options), connect=False) as session:
        return await session.run(prompt, images=images, output=output, interpret=interpret)
