"""What a conversation is yet to be told of undos. The notes wait in the store, for whichever process goes on."""

import hashlib
from pathlib import Path

from hagicode_changes._errors import listed
from hagicode_changes._store import Record, Store, write_whole


def _key(provider: str, session_id: str) -> str:
    return hashlib.sha256(ascii((provider, session_id)).encode()).hexdigest()[:32]


def leave_note(store: Store, session_id: str, id: str, record: Record) -> Path:
    names = listed([pair.path for pair in record.pairs if pair.is_of_a_file] or [pair.path for pair in record.pairs])
    if record.removes_work:
        text = f"The user undid the file changes of one of your earlier turns. These are as before that turn: {names}."
    else:
        text = f"The user took an undo back. These are again as your turn left them: {names}."
    path = store.notes / f"{_key(record.provider, session_id)}-{id}"
    write_whole(path, f"[{text} Read them again before you rely on them.]".encode())
    return path


def waiting_notes(store: Store, provider: str, session_id: str) -> dict[Path, str]:
    """The oldest first."""
    return {path: path.read_text("utf-8") for path in sorted(store.notes.glob(f"{_key(provider, session_id)}-*"))}
