"""The SQLite file. One task writes what all chats have handed in, in one transaction."""

import contextlib
import logging
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

import anyio
import attrs
import filelock

from hagicode import HagicodeError, UsageError

VERSION = 1
_ROWS_AT_ONCE = 100
_TABLES = f"""
BEGIN;
CREATE TABLE chats (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, provider TEXT NOT NULL, model TEXT, cwd TEXT NOT NULL,
    permissions TEXT NOT NULL, title TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
    conversation TEXT, has_history INTEGER NOT NULL
);
CREATE TABLE turns (
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE, number INTEGER NOT NULL, prompt TEXT NOT NULL,
    key TEXT, digest TEXT NOT NULL, first_event INTEGER, last_event INTEGER,
    changes TEXT CHECK (changes IN ('made', 'undone')), PRIMARY KEY (chat, number), UNIQUE (chat, key)
);
CREATE INDEX unfinished ON turns (chat, number) WHERE last_event IS NULL;
CREATE TABLE events (
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE, id INTEGER NOT NULL, json TEXT NOT NULL,
    PRIMARY KEY (chat, id)
);
PRAGMA user_version = {VERSION};
COMMIT;
"""
UNWRITABLE = "The server cannot write to its store: its disk is full, or failing. Free some space, then try again."

Statement = tuple[str, Sequence[object]]
_log = logging.getLogger("hagicode.server")


class Unwritable(Exception):
    pass


def statement(sql: str, *values: object) -> Statement:
    return sql, values


@attrs.define
class _Batch:
    statements: list[Statement] = attrs.Factory(list)
    events: list[tuple[str, int, str]] = attrs.Factory(list)
    wanted: anyio.Event = attrs.Factory(anyio.Event)
    done: anyio.Event = attrs.Factory(anyio.Event)
    is_stored: bool = False


class Store:
    def __init__(self, folder: Path, writer: sqlite3.Connection, reader: sqlite3.Connection) -> None:
        self.folder, self._writer, self._reader = folder, writer, reader
        self._batch = _Batch()

    def rows(self, sql: str, *values: object) -> contextlib.closing[sqlite3.Cursor]:
        """For short reads. With a write-ahead log, they never wait for the writer."""
        return contextlib.closing(self._reader.execute(sql, values))

    def row(self, sql: str, *values: object) -> Any:
        with self.rows(sql, *values) as rows:
            return rows.fetchone()

    async def write(self, *statements: Statement, events: Sequence[tuple[str, int, str]] = ()) -> None:
        """Returns once all of them are on disk. It cannot be cancelled, since the caller must know which it was."""
        batch = self._batch
        batch.statements += statements
        batch.events += events
        batch.wanted.set()
        with anyio.CancelScope(shield=True):
            await batch.done.wait()
        if not batch.is_stored:
            raise Unwritable(UNWRITABLE)

    async def keep_writing(self, scope: anyio.CancelScope) -> None:
        own_thread = anyio.CapacityLimiter(1)  # The shared ones may all be taken by an application's handlers.
        with scope:
            while True:
                await self._batch.wanted.wait()
                batch, self._batch = self._batch, _Batch()
                await anyio.to_thread.run_sync(self._commit, batch, limiter=own_thread)
                batch.done.set()

    def _commit(self, batch: _Batch) -> None:
        try:
            with self._writer:
                # Many rows to a statement: after each, this thread must win the GIL back from a busy loop.
                for start in range(0, len(batch.events), _ROWS_AT_ONCE):
                    rows = batch.events[start : start + _ROWS_AT_ONCE]
                    sql = f"INSERT INTO events VALUES {', '.join(['(?, ?, ?)'] * len(rows))}"
                    self._writer.execute(sql, [value for row in rows for value in row])
                for sql, values in batch.statements:
                    self._writer.execute(sql, values)
            batch.is_stored = True
        except sqlite3.Error as error:
            _log.error("The store in %s cannot be written: %s.", self.folder, error)


@contextlib.asynccontextmanager
async def open_store(folder: Path) -> AsyncIterator[Store]:
    with _connected(folder) as (writer, reader):
        store, writing = Store(folder, writer, reader), anyio.CancelScope(shield=True)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(store.keep_writing, writing)
            try:
                yield store
            finally:
                writing.cancel()


@contextlib.contextmanager
def _connected(folder: Path) -> Iterator[tuple[sqlite3.Connection, sqlite3.Connection]]:
    file = folder / "chats.db"
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder / "lock", blocking=False))
            file.touch(0o600)
            # Each size of batch is a statement of its own, and a cached one holds on to its last values.
            writer = sqlite3.connect(file, check_same_thread=False, cached_statements=8)
            stack.callback(writer.close)
            _prepare(writer, file)
            reader = stack.enter_context(contextlib.closing(sqlite3.connect(file)))
        except filelock.Timeout:
            raise UsageError(f"Another server is using the store {folder}. Stop it, or give --store.") from None
        except (OSError, sqlite3.Error) as error:
            raise HagicodeError(f"The store {file} cannot be opened: {error}.") from None
        yield writer, reader


def _prepare(connection: sqlite3.Connection, file: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise UsageError(f"The store {file} has format version {version}. Upgrade hagicode-server to open it.")
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")
    if not version:
        connection.executescript(_TABLES)
