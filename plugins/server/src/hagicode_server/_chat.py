"""A chat: its queue of turns, and what clients may do to them."""

import contextlib
import functools
import time
from collections.abc import AsyncIterator
from typing import Any

import anyio
import attrs
from anyio.abc import TaskGroup

import hagicode
import hagicode_changes
from hagicode import Event, Notice, PermissionRequest, Result, Session, TurnEnded, UserMessage
from hagicode_server._bodies import Answer, NewTurn
from hagicode_server._journal import Journal
from hagicode_server._offer import Offer
from hagicode_server._record import Record
from hagicode_server._refusal import Refusal
from hagicode_server._store import Statement, Store, Unwritable, statement
from hagicode_server._turn import OUT_OF_SPACE, Emit, Turn

_AFRESH = Notice("warning", "The agent had not yet saved this conversation, so it starts afresh.")
_TITLE_LENGTH = 80
_LATER = {"Retry-After": "5"}


@attrs.define
class Shared:
    """What all chats of one server use."""

    store: Store
    offer: Offer
    pool: hagicode.Pool
    tasks: TaskGroup
    max_agents: int
    max_queued: int
    busy: set[str] = attrs.Factory(set)  # Each has an agent or may take one, so none waits for the pool.
    is_closing: bool = False

    def require_open(self) -> None:
        if self.is_closing:
            raise Refusal(503, "The server is stopping. Try again when it is back.", _LATER)


class Chat:
    def __init__(self, shared: Shared, record: Record) -> None:
        self._shared, self._store, self.record = shared, shared.store, record
        self.journal = Journal(shared.store, record.id)
        self.turns: list[Turn] = []  # The one that runs, then those that wait.
        self._changing, self._running = anyio.Lock(fast_acquire=True), anyio.Lock(fast_acquire=True)
        self._is_deleted = False

    async def submit(self, order: NewTurn, key: str | None) -> int:
        async with self._alone():
            digest, id = order.digest(), self.record.id
            if earlier := self._store.row("SELECT number, digest FROM turns WHERE chat = ? AND key = ?", id, key):
                if earlier[1] != digest:
                    raise Refusal(409, "This Idempotency-Key was used for another prompt. Make a new key.")
                return int(earlier[0])
            order.check(self._shared.offer.provider(self.record.provider))
            options = self._shared.offer.options(self.record)
            self._require_room()
            number = 1 + (self._store.row("SELECT max(number) FROM turns WHERE chat = ?", id)[0] or 0)
            turn = Turn(number, order.prompt, order.images, order.output)
            title = self.record.title or " ".join(order.prompt[: 10 * _TITLE_LENGTH].split())[:_TITLE_LENGTH]
            sql = "INSERT INTO turns (chat, number, prompt, key, digest) VALUES (?, ?, ?, ?, ?)"
            self.turns.append(turn)
            self._shared.busy.add(id)
            try:
                accepted = statement(sql, id, number, order.prompt, key, digest)
                await self.journal.append([], accepted, self._revised(title=title))
            except Unwritable:
                self._remove(turn)
                raise
            self._shared.tasks.start_soon(self._run, turn, options)
            return number

    def _require_room(self) -> None:
        shared = self._shared
        if len(self.turns) > shared.max_queued:
            raise Refusal(429, f"{shared.max_queued} prompts are waiting in this chat already. Let one end.", _LATER)
        if not self.turns and len(shared.busy) >= shared.max_agents:
            raise Refusal(503, f"All {shared.max_agents} agents are busy. Stop one, or try again later.", _LATER)

    async def _run(self, turn: Turn, options: dict[str, Any]) -> None:
        with anyio.CancelScope(shield=True):
            async with self._running:
                try:
                    await self._begin(turn)
                    lease, keep = functools.partial(self._lease, options), functools.partial(self._keep, turn)
                    await self._end(turn, await turn.play(lease, keep))
                except Unwritable:
                    for waiting in self.turns:
                        waiting.stop(OUT_OF_SPACE)
                    await self.cut(turn, OUT_OF_SPACE)
                finally:
                    self._remove(turn)

    async def cut(self, turn: Turn, result: Result) -> None:
        """Ends a turn whose own ending is lost. From the same store, it writes the same events."""
        if not turn.has_begun:
            await self._begin(turn, at_any_cost=True)
        await self._end(turn, result, at_any_cost=True)

    async def _begin(self, turn: Turn, *, at_any_cost: bool = False) -> None:
        sql = "UPDATE turns SET first_event = ? WHERE chat = ? AND number = ?"
        begun = statement(sql, self.journal.last + 1, self.record.id, turn.number)
        await self.journal.append([UserMessage(turn.prompt)], begun, at_any_cost=at_any_cost)
        turn.has_begun = True

    async def _keep(self, turn: Turn, events: list[Event]) -> None:
        is_new = turn.conversation not in (None, self.record.conversation)
        await self.journal.append(events, *([self._revised(conversation=turn.conversation)] if is_new else []))

    async def _end(self, turn: Turn, result: Result, *, at_any_cost: bool = False) -> None:
        events = [*self.journal.loose_ends(), TurnEnded(result)]
        sql = "UPDATE turns SET last_event = ?, changes = ? WHERE chat = ? AND number = ?"
        changes = "made" if result.changes else None
        ended = statement(sql, self.journal.last + len(events), changes, self.record.id, turn.number)
        has_history = self.record.has_history or result.status == "completed"
        revised = self._revised(conversation=turn.conversation or self.record.conversation, has_history=has_history)
        await self.journal.append(events, ended, revised, at_any_cost=at_any_cost)

    def _revised(self, **changes: Any) -> Statement:
        self.record = attrs.evolve(self.record, updated=time.time(), **changes)
        return self.record.update()

    def _remove(self, turn: Turn) -> None:
        self.turns.remove(turn)
        turn.finish()
        if not self.turns:
            self._shared.busy.discard(self.record.id)

    @contextlib.asynccontextmanager
    async def _lease(self, options: dict[str, Any], emit: Emit) -> AsyncIterator[Session]:
        record, pool = self.record, self._shared.pool
        self._shared.offer.require_folder(record.cwd)  # An earlier turn may have put a link in its place.
        lease = functools.partial(pool.session, record.provider, key=record.id, **options)
        async with contextlib.AsyncExitStack() as stack:
            try:
                session = await stack.enter_async_context(lease(resume=self._shared.offer.resumable(record)))
            except hagicode.TurnFailed as failed:
                error = failed.result.error
                if record.has_history or error is None or error.kind != "session_not_found":
                    raise
                pool.forget(record.id)
                await emit(_AFRESH)
                session = await stack.enter_async_context(lease())
            yield session

    async def interrupt(self, ending: Result) -> bool:
        """Also for the prompts that wait, or the agent would go straight on."""
        turns = list(self.turns)
        for turn in turns:
            turn.stop(ending)
        for turn in turns:
            await turn.ended.wait()
        return bool(turns)

    async def steer(self, text: str) -> None:
        if "steer" not in (provider := self._shared.offer.provider(self.record.provider)).capabilities:
            raise Refusal(409, f"{provider.name} cannot be steered. Send the text as a new turn, or stop this one.")
        try:
            if self.turns and await self.turns[0].steer(text):
                return
        except hagicode.HagicodeError as error:
            raise Refusal(409, str(error)) from None
        raise Refusal(409, "No turn is running, so there is none to steer. Send the text as a new turn.")

    async def answer(self, id: str, answer: Answer) -> bool:
        request, session = self.journal.requests.get(id), self.turns[0].session if self.turns else None
        if request is None or session is None:
            return False
        return await session.answer(id, answer.decision() if isinstance(request, PermissionRequest) else answer.given())

    def turns_with_changes(self, state: str) -> list[int]:
        """The id of the last event of each."""
        sql = "SELECT last_event FROM turns WHERE chat = ? AND changes = ? ORDER BY number"
        with self._store.rows(sql, self.record.id, state) as rows:
            return [id for (id,) in rows]

    async def undo(self, event: int | None) -> list[str]:
        async with self._alone():
            if self.turns:
                raise Refusal(409, "A turn is running. Stop it before you undo.")
            made = self.turns_with_changes("made")
            if not made or event not in (None, *made):
                raise Refusal(409, "There is nothing to undo: the turn changed no file, or is undone already.")
            ended = self.journal.event(event := event or made[-1])
            assert isinstance(ended, TurnEnded)
            try:
                await anyio.to_thread.run_sync(hagicode_changes.undo, ended.result)
            except hagicode.HagicodeError as error:
                raise Refusal(409, str(error)) from None
            paths = [change.path for change in ended.result.changes or ()]
            sql = "UPDATE turns SET changes = 'undone' WHERE chat = ? AND last_event = ?"
            told = Notice(
                "warning", f"The changes to {', '.join(paths[:20])}{', ...' * (len(paths) > 20)} were undone."
            )
            await self.journal.append([told], statement(sql, self.record.id, event))
            return paths

    async def delete(self, ending: Result) -> None:
        async with self._alone():
            await self.interrupt(ending)
            await self._store.write(statement("DELETE FROM chats WHERE id = ?", self.record.id))
            self._is_deleted = True
            self._shared.pool.forget(self.record.id)
            self.journal.close()

    async def close(self, ending: Result) -> None:
        async with self._changing:
            await self.interrupt(ending)
            self.journal.close()

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """A change that has begun is finished, also if its client leaves."""
        async with self._changing:
            self._shared.require_open()
            if self._is_deleted:
                raise Refusal(404, "This chat was deleted. Start a new one.")
            with anyio.CancelScope(shield=True):
                yield
