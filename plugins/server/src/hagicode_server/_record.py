"""What is stored of a chat, beside its turns and events."""

import time
import uuid

import attrs

from hagicode_server._store import Statement, statement


@attrs.frozen
class Record:
    """The fields are the columns of `chats`, in order."""

    id: str
    owner: str
    provider: str
    model: str | None
    cwd: str
    permissions: str
    title: str = ""
    created: float = attrs.Factory(time.time)
    updated: float = attrs.Factory(time.time)
    conversation: str | None = None  # The CLI's id.
    has_history: bool = False  # The CLI has finished a turn, so it has saved the conversation.

    @staticmethod
    def new_id() -> str:
        return uuid.uuid4().hex

    def insertion(self) -> Statement:
        return statement("INSERT INTO chats VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *attrs.astuple(self))

    def update(self) -> Statement:
        sql = "UPDATE chats SET title = ?, updated = ?, conversation = ?, has_history = ? WHERE id = ?"
        return statement(sql, self.title, self.updated, self.conversation, self.has_history, self.id)
