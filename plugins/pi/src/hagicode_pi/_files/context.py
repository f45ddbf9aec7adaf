"""What the model sees of a branch."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import attrs

from hagicode.plugin import as_dict, as_str
from hagicode_pi._files.lines import time_of
from hagicode_pi.types import Entry, Message

_EPOCH = datetime.fromtimestamp(0, UTC)


@attrs.frozen(kw_only=True)
class SessionContext:
    """`model` is the provider and the id of the model that was last in use."""

    messages: list[Message]
    thinking_level: str
    model: tuple[str, str] | None


def build_context(branch: Sequence[Entry]) -> SessionContext:
    thinking_level, model = "off", None
    for entry in branch:
        match entry:
            case {"type": "message", "message": {"role": "assistant", "provider": str(provider), "model": str(id)}}:
                model = provider, id
            case {"type": "model_change", "provider": str(provider), "modelId": str(id)}:
                model = provider, id
            case {"type": "model_change", "model": str(name)} if entry.get("role") in (None, "default"):  # OMP
                model = name.partition("/")[::2]
            case {"type": "thinking_level_change", "thinkingLevel": str(level)}:
                thinking_level = level
    compaction, entries = _after_compaction(branch)
    edits = {as_str(entry.get("targetId")): entry for entry in entries if entry.get("type") == "context_edit"}
    messages = _summary(compaction) if compaction else []
    for entry in entries:
        if (message := _message(entry)) and (message := _edited(message, edits.get(entry["id"]))):
            messages.append(message)
    return SessionContext(messages=messages, thinking_level=thinking_level, model=model)


def _after_compaction(branch: Sequence[Entry]) -> tuple[Entry | None, Sequence[Entry]]:
    """The latest compaction, and the entries that it kept or that follow it."""
    for position in reversed(range(len(branch))):
        entry = branch[position]
        if entry.get("type") == "reset_boundary":  # OMP's /clear
            return None, branch[position + 1 :]
        if entry.get("type") == "compaction":
            first = next((i for i in range(position) if branch[i]["id"] == entry.get("firstKeptEntryId")), position)
            kept = [old for old in branch[first:position] if as_dict(old.get("message")).get("role") != "system"]
            return entry, [*kept, *branch[position + 1 :]]
    return None, branch


def _summary(compaction: Entry) -> list[Message]:
    summary = _derived(compaction, "compactionSummary", "summary", "tokensBefore")
    return [system, summary] if (system := as_dict(compaction.get("systemMessage"))) else [summary]


def _message(entry: Entry) -> Message | None:
    match entry.get("type"):
        case "message":
            message = as_dict(entry.get("message"))
            if message.get("content") is None and message.get("role") in ("system", "user", "assistant", "toolResult"):
                return {**message, "content": "" if message["role"] == "system" else []}
            return message
        case "custom_message":
            message = _derived(entry, "custom", "customType", "content", "display", "details")
            return message if message.get("content") is not None else {**message, "content": []}
        case "branch_summary" if entry.get("summary"):
            return _derived(entry, "branchSummary", "summary", "fromId")
    return None


def _derived(entry: Entry, role: str, *keys: str) -> Message:
    time = time_of(entry)
    milliseconds = (time - _EPOCH) // timedelta(milliseconds=1) if time else None
    return {"role": role, **{key: entry[key] for key in keys if key in entry}, "timestamp": milliseconds}


def _edited(message: Message, edit: Entry | None) -> Message | None:
    if edit is None:
        return message
    if edit.get("replacement") is None:
        return None
    role, content = message.get("role"), as_dict(edit["replacement"]).get("content")
    if role in ("assistant", "toolResult") and isinstance(content, str):
        content = [{"type": "text", "text": content}]
    return {**message, "content": content} if role in ("user", "assistant", "toolResult", "custom") else message
