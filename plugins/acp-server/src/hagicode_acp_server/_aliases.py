"""A client gets an id before the first prompt. Where the CLI's own comes later, or changes, the pair is kept here."""

import hashlib
import os
from pathlib import Path


def _file(provider: str, id: str) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "hagicode/acp/v1" / hashlib.sha256(f"{provider}\n{id}".encode(errors="replace")).hexdigest()


def remember(provider: str, given: str, own: str) -> None:
    (file := _file(provider, given)).parent.mkdir(0o700, parents=True, exist_ok=True)
    file.with_suffix(".new").write_text(own, encoding="utf-8")
    file.with_suffix(".new").replace(file)


def own_id(provider: str, given: str) -> str:
    return file.read_text(encoding="utf-8") if (file := _file(provider, given)).is_file() else given
