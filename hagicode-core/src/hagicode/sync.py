"""The same API, blocking. An event loop runs in a thread of its own, so this also works inside a running loop."""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from hagicode._answers import Answers, Decision
from hagicode._contract.provider import Provider
from hagicode._errors import UsageError
from hagicode._events import Event
from hagicode._options import Options
from hagicode._pool import pool as _pool
from hagicode._pool.stats import PoolStats
from hagicode._prompt import ImageSource
from hagicode._registry import providers
from hagicode._results import Result
from hagicode._session import session as _async
from hagicode._tasks import Detached

__all__ = ["Pool", "Session", "Turn", "open_session", "providers", "run"]

_T = TypeVar("_T")
_WAKE_SECONDS = 0.1


def _call(portal: BlockingPortal, function: Callable[[], Awaitable[_T]]) -> _T:
    """Ctrl-C cancels the call, which `portal.call` would leave running."""
    try:
        future = portal.start_task_soon(function)
    except RuntimeError:
        raise UsageError("This session or pool is closed. Use it inside its `with` block.") from None
    try:
        while not future.done():  # Python acts on a signal that came just before a wait only once the wait ends.
            with contextlib.suppress(TimeoutError):
                future.exception(_WAKE_SECONDS)
        return future.result()
    finally:
        future.cancel()


@contextlib.contextmanager
def _entered(portal: BlockingPortal, manager: AbstractAsyncContextManager[_T]) -> Iterator[_T]:
    stack = contextlib.AsyncExitStack()
    try:
        yield _call(portal, functools.partial(stack.enter_async_context, manager))
    finally:
        with contextlib.suppress(RuntimeError):  # The loop has ended, and with it all that ran there.
            portal.call(lambda: Detached(stack.aclose).wait())


class Turn:
    """One prompt's events. Iterate with `for`; the last is `TurnEnded`."""

    def __init__(self, portal: BlockingPortal, turn: _async.Turn) -> None:
        self._portal, self._turn = portal, turn

    @property
    def result(self) -> Result:
        return self._turn.result

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        taken = self._turn._taken
        if not taken:
            _call(self._portal, self._turn._refill)
        if not taken:
            raise StopIteration
        return taken.popleft()


class Session:
    """A blocking `hagicode.Session`. Any thread may use it."""

    def __init__(self, portal: BlockingPortal, session: _async.Session) -> None:
        self._portal, self._session = portal, session

    @property
    def id(self) -> str | None:
        return self._session.id

    @property
    def provider(self) -> Provider:
        return self._session.provider

    @contextlib.contextmanager
    def stream(
        self,
        prompt: str,
        *,
        images: Iterable[ImageSource] = (),
        output: Any = None,
        timeout: float | None = None,
        interpret: bool = False,
    ) -> Iterator[Turn]:
        stream = self._session.stream(prompt, images=images, output=output, timeout=timeout, interpret=interpret)
        with _entered(self._portal, stream) as turn:
            yield Turn(self._portal, turn)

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
        return _call(self._portal, functools.partial(run, prompt))

    def interrupt(self) -> None:
        _call(self._portal, self._session.interrupt)

    def steer(self, text: str) -> None:
        _call(self._portal, functools.partial(self._session.steer, text))

    def answer(self, request_id: str, answer: Decision | Answers) -> bool:
        return _call(self._portal, functools.partial(self._session.answer, request_id, answer))


@contextlib.contextmanager
def _session(portal: BlockingPortal, manager: AbstractAsyncContextManager[_async.Session]) -> Iterator[Session]:
    with _entered(portal, manager) as session:
        yield Session(portal, session)


@contextlib.contextmanager
def open_session(provider: str | Options, **options: Any) -> Iterator[Session]:
    with start_blocking_portal() as portal, _session(portal, _async.open_session(provider, **options)) as session:
        yield session


def run(
    provider: str | Options,
    prompt: str,
    *,
    images: Iterable[ImageSource] = (),
    output: Any = None,
    interpret: bool = False,
    **options: Any,
) -> Result:
    run = functools.partial(_async.run, provider, prompt, images=images, output=output, interpret=interpret, **options)
    with start_blocking_portal() as portal:
        return _call(portal, run)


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
    ) -> None:
        self._pool = _pool.Pool(
            max_sessions,
            idle_seconds=idle_seconds,
            wait_timeout=wait_timeout,
            keep_anonymous=keep_anonymous,
            providers=providers,
        )
        self._stack = contextlib.ExitStack()
        self._open_portal: BlockingPortal | None = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(_entered(portal, self._pool))
            self._open_portal, self._stack = portal, stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._open_portal = None
        self._stack.close()

    @property
    def _portal(self) -> BlockingPortal:
        if self._open_portal is None:
            raise UsageError("This pool is not open. Lease from it inside `with Pool() as pool`.")
        return self._open_portal

    def session(
        self, provider: str | Options, *, key: str | None = None, **options: Any
    ) -> AbstractContextManager[Session]:
        return _session(self._portal, self._pool.session(provider, key=key, **options))

    def warm(self, provider: str | Options, *, key: str | None = None, **options: Any) -> None:
        _call(self._portal, functools.partial(self._pool.warm, provider, key=key, **options))

    def forget(self, key: str) -> None:
        self._portal.call(self._pool.forget, key)

    def stats(self) -> PoolStats:
        return self._pool.stats() if self._open_portal is None else self._portal.call(self._pool.stats)
