"""All chats of a running server: taken up from the store, and closed at the end."""

import contextlib
import threading
from collections.abc import AsyncIterator
from pathlib import Path

import anyio

import hagicode
from hagicode.process import reap_orphans
from hagicode_server._bodies import NewSession
from hagicode_server._chat import Chat, Shared
from hagicode_server._offer import Offer
from hagicode_server._record import Record
from hagicode_server._refusal import Refusal
from hagicode_server._store import open_store
from hagicode_server._streams import tend
from hagicode_server._turn import CANCELLED, OUT_OF_SPACE, SERVER_STOPPED, Turn

_MODELS_SECONDS = 300


class Chats:
    def __init__(self, shared: Shared) -> None:
        self._shared, self.offer = shared, shared.offer
        with shared.store.rows("SELECT * FROM chats") as rows:
            self._all = {row[0]: Chat(shared, Record(*row)) for row in rows.fetchall()}
        self._models: dict[str, tuple[float, list[hagicode.ModelInfo]]] = {}
        self._listing_models = anyio.Lock()
        self.signalled = threading.Event()
        shared.tasks.start_soon(tend, lambda: [chat.journal for chat in self._all.values()], self.signalled)

    async def end_cut_turns(self) -> None:
        """Prompts that were waiting fail too: nobody may be there to watch them, and the turn before them failed."""
        sql = "SELECT chat, number, prompt, first_event FROM turns WHERE last_event IS NULL ORDER BY chat, number"
        with self._shared.store.rows(sql) as rows:
            cut = rows.fetchall()
        out_of_space = {id for id, *_ in cut if self._all[id].journal.ran_out_of_space}
        for id, number, prompt, first_event in cut:
            if first_event is not None:
                self._all[id].journal.recall(first_event)
            turn = Turn(number, prompt, has_begun=first_event is not None)
            await self._all[id].cut(turn, OUT_OF_SPACE if id in out_of_space else SERVER_STOPPED)

    def of(self, user: str) -> list[Chat]:
        """The latest first."""
        own = [chat for chat in self._all.values() if self._shows(chat, user)]
        return sorted(own, key=lambda chat: -chat.record.updated)

    def find(self, user: str, id: str) -> Chat:
        if (chat := self._all.get(id)) is None or not self._shows(chat, user):
            raise Refusal(404, "There is no such chat. It may have been deleted; start a new one.")
        return chat

    def _shows(self, chat: Chat, user: str) -> bool:
        """The store may hold chats of an earlier server, in folders that this one does not offer."""
        return chat.record.owner == user and self.offer.covers(chat.record.cwd)

    async def create(self, user: str, wanted: NewSession) -> Chat:
        self._shared.require_open()
        record = self.offer.new_record(user, wanted)
        await self._shared.store.write(record.insertion())
        self._all[record.id] = Chat(self._shared, record)
        return self._all[record.id]

    async def delete(self, chat: Chat) -> None:
        await chat.delete(CANCELLED)
        del self._all[chat.record.id]

    async def models(self, provider: str) -> list[hagicode.ModelInfo]:
        """Listing starts a CLI outside the pool, so one runs at a time, and its answer is kept."""
        name = self.offer.provider(provider).name
        async with self._listing_models:
            if name not in self._models or self._models[name][0] < anyio.current_time():
                try:
                    found = await hagicode.models(name, **self.offer.listing_options(name))
                except hagicode.HagicodeError as error:
                    raise Refusal(409, f"The models cannot be listed. {error}") from None
                self._models[name] = anyio.current_time() + _MODELS_SECONDS, found
            return self._models[name][1]

    async def close(self) -> None:
        self._shared.is_closing = True
        async with anyio.create_task_group() as tasks:
            for chat in self._all.values():
                tasks.start_soon(chat.close, SERVER_STOPPED)


@contextlib.asynccontextmanager
async def open_chats(folder: Path, offer: Offer, max_agents: int, max_queued: int) -> AsyncIterator[Chats]:
    async with open_store(folder) as store:
        if offer.ownership_file.exists():
            await anyio.to_thread.run_sync(reap_orphans, offer.ownership_file)
        async with hagicode.Pool(max_agents) as pool, anyio.create_task_group() as tasks:
            chats = Chats(Shared(store, offer, pool, tasks, max_agents, max_queued))
            await chats.end_cut_turns()
            try:
                yield chats
            finally:
                with anyio.CancelScope(shield=True):
                    await chats.close()
                tasks.cancel_scope.cancel()
