"""The same API, blocking. An event loop runs in a thread of its own, so this also works inside a running loop."""

import functools
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Generic, Self, TypeVar

from hagicode import _opening as opening
from hagicode._answers import Answers, Decision
from hagicode._blocking import Block, Loop
from hagicode._catalog import calls
from hagicode._contract.provider import Provider
from hagicode._errors import UsageError
from hagicode._events import Event
from hagicode._listings import ModelInfo, SessionInfo
from hagicode._options import Options
from hagicode._pool import pool as _pool
from hagicode._pool.stats import PoolStats
from hagicode._prompt import ImageSource
from hagicode._registry import providers
from hagicode._results import Result
from hagicode._session import session as _async

__all__ = [
    "Pool",
    "Session",
    "Turn",
    "export_session",
    "history",
    "import_session",
    "models",
    "open_session",
    "providers",
    "run",
    "sessions",
]

_T = TypeVar("_T")
_U = TypeVar("_U")


class _With(Generic[_T, _U]):
    """A block, whose value is wrapped for blocking use."""

    def __init__(self, block: Block[_T], wrap: Callable[[_T], _U]) -> None:
        self._block, self._wrap = block, wrap

    def __enter__(self) -> _U:
        return self._wrap(self._block.enter())

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._block.leave(kind)


class Turn:
    """One prompt's events. Iterate with `for`; the last is `TurnEnded`."""

    def __init__(self, portal: Block[Any], turn: _async.Turn) -> None:
        self._block, self._turn = portal, turn

    @property
    def result(self) -> Result:
        return self._turn.result

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        taken = self._turn._taken
        if not taken:
            self._block.loop.call(self._turn._refill)
        if not taken:
            raise StopIteration
        return taken.popleft()


class Session:
    """A blocking `hagicode.Session`. Any thread may use it."""

    def __init__(self, portal: Block[Any], session: _async.Session) -> None:
        self._block, self._session = portal, session  # The block stays open while the session is in use.

    @property
    def id(self) -> str | None:
        return self._session.id

    @property
    def provider(self) -> Provider:
        return self._session.provider

    def stream(
        self,
        prompt: str,
        *,
        images: Iterable[ImageSource] = (),
        output: Any = None,
        timeout: float | None = None,
        interpret: bool = False,
    ) -> AbstractContextManager[Turn]:
        self._block.loop.origin.require()
        stream = functools.partial(
            self._session.stream, prompt, images=images, output=output, timeout=timeout, interpret=interpret
        )
        return _With(Block(self._block.loop, stream), functools.partial(Turn, self._block))

    def run(
        self,
        prompt: str,
        *,
        images: Iterable[ImageSource] = (),
        output: Any = None,
        timeout: float | None = None,
        interpret: bool = False,
    ) -> Result:
        run = functools.partial(self._session.run, images=images, output=output, timeout=timeout, interpret=interpret)
        return self._block.loop.call(functools.partial(run, prompt))

    def interrupt(self) -> None:
        self._block.loop.call(self._session.interrupt)

    def steer(self, text: str) -> None:
        self._block.loop.call(functools.partial(self._session.steer, text))

    def answer(self, request_id: str, answer: Decision | Answers) -> bool:
        return self._block.loop.call(functools.partial(self._session.answer, request_id, answer))

    def call(self, function: Callable[[_async.Session], Awaitable[_T]]) -> _T:
        """Runs an async function with the async session behind this one, for what has no blocking form."""
        return self._block.loop.call(functools.partial(function, self._session))


def _session(block: Block[_async.Session]) -> AbstractContextManager[Session]:
    return _With(block, functools.partial(Session, block))


def open_session(provider: str | Options, **options: Any) -> AbstractContextManager[Session]:
    return _session(Block(Loop(), functools.partial(opening.open_session, provider, **options)))


def run(
    provider: str | Options,
    prompt: str,
    *,
    images: Iterable[ImageSource] = (),
    output: Any = None,
    interpret: bool = False,
    **options: Any,
) -> Result:
    run = functools.partial(opening.run, provider, prompt, images=images, output=output, interpret=interpret, **options)
    return Loop().call(run)


def sessions(provider: str | Options, **options: Any) -> list[SessionInfo]:
    return Loop().call(functools.partial(calls.sessions, provider, **options))


def history(provider: str | Options, id: str, **options: Any) -> list[Event]:
    return Loop().call(functools.partial(calls.history, provider, id, **options))


def models(provider: str | Options, **options: Any) -> list[ModelInfo]:
    return Loop().call(functools.partial(calls.models, provider, **options))


def export_session(provider: str | Options, id: str, **options: Any) -> bytes:
    return Loop().call(functools.partial(calls.export_session, provider, id, **options))


def import_session(data: bytes, *, provider: str | Options | None = None, **options: Any) -> str:
    return Loop().call(functools.partial(calls.import_session, data, provider=provider, **options))


class Pool:
    """A blocking `hagicode.Pool`. Any thread may lease from it."""

    def __init__(
        self,
        max_sessions: int = 50,
        *,
        idle_seconds: float | None = None,
        wait_timeout: float | None = 30,
        keep_anonymous: bool = False,
        providers: Mapping[str, _pool.PoolPolicy] | None = None,
        keys_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self._pool = _pool.Pool(
            max_sessions,
            idle_seconds=idle_seconds,
            wait_timeout=wait_timeout,
            keep_anonymous=keep_anonymous,
            providers=providers,
            keys_file=keys_file,
        )
        self._block: Block[_pool.Pool] | None = None

    def __enter__(self) -> Self:
        pool = self._pool
        block = Block(Loop(), lambda: pool)
        block.enter()
        self._block = block
        return self

    def __exit__(self, *exception: Any) -> None:
        block, self._block = self._block, None
        if block is not None:
            block.leave(exception[0] if exception else None)

    @property
    def _open(self) -> Block[_pool.Pool]:
        self._pool._require_own()
        if self._block is None:
            raise UsageError("This pool is not open. Lease from it inside `with Pool() as pool`.")
        return self._block

    def session(
        self, provider: str | Options, *, key: str | None = None, **options: Any
    ) -> AbstractContextManager[Session]:
        block, lease = self._open, self._pool.session(provider, key=key, **options)
        return _session(Block(block.loop, lambda: lease, within=block))

    def warm(self, provider: str | Options, *, key: str | None = None, **options: Any) -> None:
        self._open.loop.call(functools.partial(self._pool.warm, provider, key=key, **options))

    def forget(self, key: str) -> None:
        self._open.loop.call(functools.partial(_on_the_loop, self._pool.forget, key))

    def stats(self) -> PoolStats:
        block = self._block
        if block is None or block.loop.has_ended:  # A meter reads once more as the program exits.
            return self._pool.stats()
        return block.loop.call(functools.partial(_on_the_loop, self._pool.stats))


async def _on_the_loop(function: Callable[..., _T], *arguments: object) -> _T:
    return function(*arguments)
