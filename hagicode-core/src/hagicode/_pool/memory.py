"""Which conversation each key names, in a file or for the life of the pool."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from hagicode._errors import InvalidOption, UsageError

_APPLICATION, _VERSION = 0x68616770, 1
_LOCK_SECONDS = 2


class Memory:
    def __init__(self) -> None:
        self._ids: dict[str, dict[str, str]] = {}

    def get(self, key: str, provider: str) -> str | None:
        return self._ids.get(key, {}).get(provider)

    def set(self, key: str, provider: str, id: str) -> None:
        self._ids.setdefault(key, {})[provider] = id

    def forget(self, key: str) -> None:
        self._ids.pop(key, None)


class FileMemory(Memory):
    """SQLite, since several workers may share the file. No connection stays open, so none crosses a fork."""

    def __init__(self, path: Path) -> None:
        super().__init__()  # Holds what the file would not take.
        self._path = path
        with self._database():
            pass

    def get(self, key: str, provider: str) -> str | None:
        with self._database() as database:
            query = "SELECT id FROM conversations WHERE key = ? AND provider = ?"
            row = database.execute(query, (_stored(key), provider)).fetchone()
        return super().get(key, provider) or (row and str(row[0]))

    def set(self, key: str, provider: str, id: str) -> None:
        super().set(key, provider, id)
        with self._database() as database:
            database.execute("REPLACE INTO conversations VALUES (?, ?, ?)", (_stored(key), provider, id))
        del self._ids[key][provider]
        if not self._ids[key]:
            del self._ids[key]

    def forget(self, key: str) -> None:
        super().forget(key)
        with self._database() as database:
            database.execute("DELETE FROM conversations WHERE key = ?", (_stored(key),))

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(self._path, os.O_CREAT, 0o600))
            with contextlib.closing(sqlite3.connect(self._path, timeout=_LOCK_SECONDS)) as database, database:
                self._prepare(database)
                yield database
        except (OSError, sqlite3.Error) as error:
            raise UsageError(f"The pool's `keys_file` {str(self._path)!r} cannot be used: {error}.") from None

    def _prepare(self, database: sqlite3.Connection) -> None:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = database.execute(query).fetchone()
        if not tables:
            database.executescript(
                f"""BEGIN IMMEDIATE; PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {_VERSION};
                CREATE TABLE IF NOT EXISTS conversations (
                    key BLOB, provider TEXT, id TEXT, PRIMARY KEY (key, provider)
                );
                COMMIT;"""
            )
        elif application != _APPLICATION:
            raise InvalidOption(f"The `keys_file` {str(self._path)!r} is another program's database. Name a new file.")
        elif version != _VERSION:
            raise InvalidOption(f"The `keys_file` {str(self._path)!r} is of a later version. Upgrade hagicode-core.")


def _stored(key: str) -> bytes:
    return str(key).encode(errors="surrogatepass")
