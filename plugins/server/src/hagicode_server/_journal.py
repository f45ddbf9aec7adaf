"""One chat's numbered events. A follower reads them from the store at its own pace, so it holds nobody up."""

import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence

import anyio

import hagicode
from hagicode import Event, PermissionRequest, QuestionRequest, RequestResolved, ToolCall, ToolResult
from hagicode_server._store import Statement, Store, Unwritable

Row = tuple[int, str]
_PAGE_ROWS, _PAGE_CHARACTERS, _NEWEST_CHARACTERS = 500, 1 << 18, 4096
_AFTER = "SELECT id, json FROM events WHERE chat = ? AND id > ? AND id <= ? ORDER BY id"


class Journal:
    def __init__(self, store: Store, chat: str) -> None:
        self._store, self._chat = store, chat
        self._stored: int = store.row("SELECT max(id) FROM events WHERE chat = ?", chat)[0] or 0
        self._newest: list[Row] = []  # Spares the followers that keep up a query each.
        self._unsaved: list[Row] = []
        self._unsaved_statements: list[Statement] = []
        # An empty file still fits on a full disk. By it, a restart writes the same ending that clients were sent.
        self._mark = store.folder / f"unsaved-{chat}"
        self.requests: dict[str, PermissionRequest | QuestionRequest] = {}
        self._calls: dict[str, str | None] = {}
        self._writing, self._grown = anyio.Lock(fast_acquire=True), anyio.Event()
        self._is_closed, self._drops = False, 0

    @property
    def last(self) -> int:
        return self._stored + len(self._unsaved)

    @property
    def ran_out_of_space(self) -> bool:
        return self._mark.exists()

    async def append(self, events: Sequence[Event], *statements: Statement, at_any_cost: bool = False) -> None:
        """`at_any_cost` is for a cut turn's ending: if it cannot be stored, it is sent, and stored with the next."""
        async with self._writing:
            new = enumerate(map(hagicode.event_to_json, events), self.last + 1)
            rows, owed = [*self._unsaved, *new], [*self._unsaved_statements, *statements]
            try:
                await self._store.write(*owed, events=[(self._chat, *row) for row in rows])
            except Unwritable:
                if not at_any_cost:
                    raise
                self._unsaved, self._unsaved_statements = rows, owed
                with contextlib.suppress(OSError):
                    self._mark.touch()
            else:
                if self._unsaved or at_any_cost:
                    self._mark.unlink(missing_ok=True)
                self._stored, self._unsaved, self._unsaved_statements = self._stored + len(rows), [], []
                self._newest = rows if sum(len(line) for _, line in rows) < _NEWEST_CHARACTERS else []
            self._note(events)
            if events:
                self.wake()

    def recall(self, first: int) -> None:
        """Finds what was open in a turn that began at `first`, and never ended."""
        with self._store.rows(_AFTER, self._chat, first - 1, self._stored) as rows:
            self._note(hagicode.event_from_json(line) for _, line in rows)

    def loose_ends(self) -> list[Event]:
        """What closes the open requests and tool calls."""
        events: list[Event] = [
            RequestResolved(id, "withdrawn", decided_by="stop", parent_id=request.parent_id)
            for id, request in self.requests.items()
        ]
        cut = "The turn ended before this call did."
        return events + [ToolResult(id, cut, True, parent_id=parent) for id, parent in self._calls.items()]

    def event(self, id: int) -> Event:
        return hagicode.event_from_json(self._page(id - 1)[0][1])

    async def follow(self, after: int) -> AsyncIterator[list[Row]]:
        """An empty page is a heartbeat."""
        drops = self._drops
        while not self._is_closed and drops == self._drops:
            if after >= self.last:
                await self._grown.wait()
            else:
                await anyio.lowlevel.checkpoint()
            page = self._page(after)
            after += len(page)
            yield page

    def drop_followers(self) -> None:
        self._drops += 1
        self.wake()

    def close(self) -> None:
        self._is_closed = True
        self.wake()

    def _page(self, after: int) -> list[Row]:
        if after >= self._stored:
            return self._unsaved[after - self._stored :]
        if (missed := self._stored - after) <= len(self._newest):
            return self._newest[-missed:]
        page, size = [], 0
        with self._store.rows(_AFTER, self._chat, after, min(self._stored, after + _PAGE_ROWS)) as rows:
            for row in rows:
                page.append(row)
                if (size := size + len(row[1])) > _PAGE_CHARACTERS:
                    break
        return page

    def _note(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case PermissionRequest() | QuestionRequest():
                    self.requests[event.id] = event
                case RequestResolved():
                    self.requests.pop(event.id, None)
                case ToolCall():
                    self._calls[event.id] = event.parent_id
                case ToolResult():
                    self._calls.pop(event.id, None)

    def wake(self) -> None:
        self._grown.set()
        self._grown = anyio.Event()
