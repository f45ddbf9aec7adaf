"""Why the model's last reply ended. dcode says so only in the database where it keeps its conversations."""

import contextlib
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hagicode.plugin import Frame, as_dict, as_str

log = logging.getLogger("hagicode")

# The namespace of a subagent's messages is not empty.
_LAST_MESSAGES = """
    SELECT value FROM writes WHERE thread_id = ? AND checkpoint_ns = '' AND channel = 'messages'
    ORDER BY checkpoint_id DESC, idx DESC LIMIT 1
"""
# Only some of LangChain's model packages set the first.
_FINISH_FIELDS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason")


def read_finish(env: Mapping[str, str], session_id: str) -> str | None:
    """LangChain's word for it, or "" if it has none. `None` if the conversation cannot be read. This blocks."""
    import sqlite3  # noqa: PLC0415 - listing the providers must not load it.

    home = Path(env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or Path.home())
    address = (home / ".deepagents/.state/sessions.db").absolute().as_uri()
    try:
        with contextlib.closing(sqlite3.connect(f"{address}?mode=ro", uri=True)) as database:
            row = database.execute(_LAST_MESSAGES, (session_id,)).fetchone()
        if row is None:
            return None
        metadata = as_dict(_last_message(row[0]).get("response_metadata"))
    except (sqlite3.Error, ValueError, TypeError, LookupError) as error:
        log.debug("dcode's conversation cannot be read: %s", error)
        return None
    return next(filter(None, (as_str(metadata.get(name)) for name in _FINISH_FIELDS)), "").lower()


def _last_message(packed: bytes) -> Frame:
    """LangGraph packs each message as an extension that holds its module, its class and its fields."""
    import msgpack  # type: ignore[import-untyped]  # noqa: PLC0415

    messages: Any = msgpack.unpackb(packed)
    return as_dict(msgpack.unpackb(getattr(messages[-1], "data", b""), strict_map_key=False)[2])
