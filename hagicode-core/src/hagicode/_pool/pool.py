"""Leases, eviction and remembered conversations."""

import contextlib
import functools
import logging
import math
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Self

import anyio
import attrs

from hagicode._catalog.calls import fork
from hagicode._errors import InvalidOption, PoolTimeout, UsageError
from hagicode._forks import Origin
from hagicode._option_fields import normalized
from hagicode._options import Options, forks, real_path
from hagicode._pool.memory import FileMemory, Memory
from hagicode._pool.stats import Counters, PoolStats
from hagicode._registry import load_provider
from hagicode._results import TurnError
from hagicode._session.conversation import Conversation
from hagicode._session.session import Session
from hagicode._session.setup import Setup, set_up
from hagicode._tasks import Detached, Signal

log = logging.getLogger("hagicode.pool")


def _at_least(minimum: int) -> Callable[[object, "attrs.Attribute[Any]", Any], None]:
    return lambda _, field, value: _check_number(field.name, value, minimum)


def _check_number(name: str, value: float | None, minimum: int) -> None:
    if value is not None and not (isinstance(value, int | float) and value >= minimum):
        raise InvalidOption(f"`{name}` is {value!r}; give a number of at least {minimum}.")


@attrs.frozen(kw_only=True)
class PoolPolicy:
    """How a pool treats one provider. Without `enabled`, each lease gets a new process, which resumes its key."""

    enabled: bool = True
    idle_seconds: float | None = attrs.field(default=None, validator=_at_least(0))
    max_sessions: int | None = attrs.field(default=None, validator=_at_least(1))


@attrs.define(eq=False)
class _Entry:
    provider: str
    key: str | None
    fingerprint: object = attrs.field(repr=False)
    conversation: Conversation = attrs.field(init=False)
    leases: int = 0
    idle_since: float = 0
    expires_at: float = math.inf
    is_spare: bool = False
    is_forgotten: bool = False
    remembered: str | None = None
    closer: Detached | None = None

    @property
    def is_idle(self) -> bool:
        return self.leases == 0 and self.closer is None

    def suits(self, setup: Setup, fingerprint: object) -> bool:
        if forks(setup.options):
            return False
        wanted = setup.options.resume or setup.options.session_id
        same_conversation = wanted in (None, self.conversation.id or self.conversation.setup.options.session_id)
        return fingerprint is not None and fingerprint == self.fingerprint and same_conversation


class Pool:
    """Keeps CLIs warm between turns. It owns the processes; any task may lease from it inside its block."""

    def __init__(
        self,
        max_sessions: int = 50,
        *,
        idle_seconds: float | None = None,
        wait_timeout: float | None = 30,
        keep_anonymous: bool = False,
        providers: Mapping[str, PoolPolicy] | None = None,
        keys_file: str | os.PathLike[str] | None = None,
    ) -> None:
        _check_number("max_sessions", max_sessions or 0, 1)
        _check_number("idle_seconds", idle_seconds, 0)
        _check_number("wait_timeout", wait_timeout, 0)
        self._max_sessions, self._idle_seconds = max_sessions, idle_seconds
        self._wait_timeout, self._keep_anonymous = wait_timeout, keep_anonymous
        policies = normalized("providers", Mapping[str, PoolPolicy], providers or {})
        self._policies: dict[str, PoolPolicy] = {load_provider(name)[0].name: own for name, own in policies.items()}
        self._entries: list[_Entry] = []
        self._memory = Memory() if keys_file is None else FileMemory(real_path(keys_file))
        self._counters = Counters()
        self._changed = Signal()
        self._reaper: Detached | None = None
        self._origin = Origin()

    async def __aenter__(self) -> Self:
        self._require_own()
        if self._reaper is not None:
            raise UsageError("This pool is open already.")
        self._origin, self._changed = Origin(), Signal()  # It may have been open before, on another loop.
        self._reaper = Detached(self._reap)
        return self

    async def __aexit__(self, *exception: object) -> None:
        if not self._origin.is_here:
            return
        reaper, self._reaper = self._reaper, None
        closers = [self._drop(entry) for entry in self._entries]
        self._changed.fire()
        if reaper is not None:
            reaper.cancel()
            closers.append(reaper)
        for closer in closers:
            await closer.wait()

    def session(
        self, provider: str | Options, *, key: str | None = None, **options: Any
    ) -> AbstractAsyncContextManager[Session]:
        """Leases the conversation `key`. Leases of one key share its process, and their turns run one at a time."""
        self._require_own()
        return self._lease(set_up(provider, options), key, spare=False)

    async def warm(self, provider: str | Options, *, key: str | None = None, **options: Any) -> None:
        """Starts a process ahead of its first prompt. Without `key`, it goes to the next new conversation."""
        self._require_own()
        setup = set_up(provider, options)
        if key is None and (setup.options.resume or setup.options.session_id):
            raise InvalidOption("A process for a certain conversation needs a `key`, or any newcomer would get it.")
        async with self._lease(setup, key, spare=key is None):
            pass

    def forget(self, key: str) -> None:
        """Drops the conversation `key`, for every provider. Its next lease starts a new one."""
        self._require_own()
        self._memory.forget(key)
        for entry in self._entries:
            if entry.key == key:
                entry.key, entry.is_forgotten = None, True
                if entry.is_idle:
                    self._evict(entry, "forgotten")
        self._changed.fire()

    def stats(self) -> PoolStats:
        self._require_own()
        return self._counters.snapshot([entry.provider for entry in self._entries if entry.closer is None])

    def _require_own(self) -> None:
        """A pool that was not open at a fork holds no process, so each side may open its copy."""
        if self._reaper is not None or self._entries:
            self._origin.require()

    @contextlib.asynccontextmanager
    async def _lease(self, setup: Setup, key: str | None, *, spare: bool) -> AsyncIterator[Session]:
        self._require_own()
        if key is None and self._keep_anonymous and not forks(setup.options):
            key = setup.options.resume
        entry = await self._acquire(setup, key, spare=spare)
        conversation = entry.conversation
        session = Session(conversation, setup)
        try:
            conversation.setup = setup
            if entry.leases == 1:
                await conversation.reuse()
            self._counters.count(entry.provider, "hits" if conversation.is_warm else "misses")
            await conversation.open()
            entry.is_spare = spare
            yield session
        finally:
            if self._origin.is_here:
                # Detached, so that a second cancellation cannot leave the entry leased for ever.
                await Detached(functools.partial(self._release, entry, session)).wait()

    async def _acquire(self, setup: Setup, key: str | None, *, spare: bool) -> _Entry:
        fingerprint, name = setup.fingerprint(), setup.provider.name
        deadline = math.inf if self._wait_timeout is None else anyio.current_time() + self._wait_timeout
        while True:
            if self._reaper is None:
                raise UsageError("This pool is not open. Lease from it inside `async with Pool() as pool`.")
            own = next((e for e in self._entries if key is not None and (e.provider, e.key) == (name, key)), None)
            resume = None if own else self._remembered_id(setup, key)
            if own is None and resume is None and not spare:
                spares = (e for e in self._entries if e.is_spare and e.is_idle and e.provider == name)
                own = next((e for e in spares if e.suits(setup, fingerprint)), None)
            if own is not None and own.closer is None and own.suits(setup, fingerprint):
                own.key, own.is_spare = key, False
                own.leases += 1
                return own
            if own is None and not (rivals := self._rivals(name)):
                return self._add(setup, key, fingerprint, resume)
            if own is not None and not own.leases:
                await (own.closer or self._evict(own, "its options changed")).wait()
            elif own is None and (victim := self._victim(rivals)):
                await self._evict(victim, "expired" if self._has_expired(victim) else "the pool was full").wait()
            elif own is None and (closing := next((e.closer for e in rivals if e.closer), None)):
                await closing.wait()
            else:
                await self._wait(deadline, "This key is leased with other options" if own else "The pool is full")

    async def _wait(self, deadline: float, why: str) -> None:
        with anyio.CancelScope(deadline=deadline):
            return await self._changed.wait()
        raise PoolTimeout(
            f"{why}, and no session came free in {self._wait_timeout:g} s. Raise `max_sessions` or `wait_timeout`."
        )

    def _remembered_id(self, setup: Setup, key: str | None) -> str | None:
        remembered = None if key is None or forks(setup.options) else self._memory.get(key, setup.provider.name)
        return remembered if (setup.options.resume or setup.options.session_id) in (None, remembered) else None

    def _rivals(self, provider: str) -> list[_Entry]:
        """The entries of which one must go before `provider` gets another; none if there is room."""
        own = [entry for entry in self._entries if entry.provider == provider]
        if len(own) >= (self._policy(provider).max_sessions or math.inf):
            return own
        return self._entries if len(self._entries) >= self._max_sessions else []

    def _victim(self, rivals: list[_Entry]) -> _Entry | None:
        idle = [entry for entry in rivals if entry.is_idle]
        return min(idle, key=lambda entry: (not self._has_expired(entry), entry.idle_since), default=None)

    def _has_expired(self, entry: _Entry) -> bool:
        return entry.expires_at <= anyio.current_time()

    def _policy(self, provider: str) -> PoolPolicy:
        return self._policies.get(provider, PoolPolicy())

    def _add(self, setup: Setup, key: str | None, fingerprint: object, resume: str | None) -> _Entry:
        entry = _Entry(setup.provider.name, key, fingerprint, leases=1)
        fault, remember = functools.partial(self._fault, entry), functools.partial(self._remember, entry)
        entry.conversation = Conversation(setup, resume=resume, on_fault=fault, on_turn_end=remember, fork=fork)
        self._entries.append(entry)
        return entry

    async def _release(self, entry: _Entry, session: Session) -> None:
        await session._leave()
        entry.leases -= 1
        if entry.leases:
            return
        conversation, policy = entry.conversation, self._policy(entry.provider)
        if entry.key is None and self._keep_anonymous and conversation.has_history and not entry.is_forgotten:
            entry.key = conversation.id
        wanted = entry.key is not None or entry.is_spare
        if wanted and policy.enabled and entry.fingerprint is not None and conversation.is_warm:
            limits = (policy.idle_seconds, self._idle_seconds, conversation.setup.provider.idle_seconds)
            entry.idle_since = anyio.current_time()
            entry.expires_at = entry.idle_since + next(limit for limit in limits if limit is not None)
            self._changed.fire()
        else:
            await self._drop(entry).wait()

    def _fault(self, entry: _Entry, error: TurnError) -> None:
        exited = "" if error.exit_code is None else f", exit code {error.exit_code}"
        self._counters.count(entry.provider, "faults", error.kind + exited)
        if entry.is_idle:
            self._drop(entry)

    def _evict(self, entry: _Entry, reason: str) -> Detached:
        self._counters.count(entry.provider, "evictions", reason)
        return self._drop(entry)

    def _drop(self, entry: _Entry) -> Detached:
        if entry.closer is None:
            entry.closer = Detached(functools.partial(self._close, entry))
        return entry.closer

    async def _close(self, entry: _Entry) -> None:
        """The entry keeps its place until its process is gone, so the pool never holds more than its size."""
        try:
            await entry.conversation.close()
        finally:
            self._remember(entry)
            self._entries.remove(entry)
            self._changed.fire()

    def _remember(self, entry: _Entry) -> None:
        conversation = entry.conversation
        has_run = conversation.has_opened and conversation.has_history  # A wrong `resume` replaces nothing.
        if entry.key is not None and has_run and conversation.id and conversation.id != entry.remembered:
            try:
                self._memory.set(entry.key, entry.provider, conversation.id)
                entry.remembered = conversation.id
            except UsageError as error:
                log.error("%s A restart would lose a key's conversation.", error)

    async def _reap(self) -> None:
        while True:
            for entry in self._entries:
                if entry.is_idle and self._has_expired(entry):
                    self._evict(entry, "expired")
            with anyio.CancelScope(deadline=min((e.expires_at for e in self._entries if e.is_idle), default=math.inf)):
                await self._changed.wait()
