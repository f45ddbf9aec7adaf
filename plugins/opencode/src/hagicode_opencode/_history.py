"""A saved conversation of either line, as events."""

from collections.abc import Iterator
from pathlib import Path

from hagicode import Event, Notice, TextDelta, ThoughtDelta, ToolResult, UserMessage
from hagicode.plugin import Frame, as_dict, as_dicts, as_str, text_of
from hagicode_opencode._intents import Place, described


def events_of(whole: Frame, folder: Path) -> Iterator[Event]:
    session = as_dict(whole.get("info"))
    place = Place(folder, as_str(as_dict(session.get("location", session)).get("directory")), "location" in session)
    undone = as_dict(session.get("revert")).get("messageID")
    for message in as_dicts(whole.get("messages")):
        info, parts = as_dict(message.get("info", message)), as_dicts(message.get("parts", message.get("content")))
        if undone and info.get("id") == undone:
            return
        kind = info.get("role") or info.get("type")
        if kind == "compaction" or info.get("summary") is True:
            yield Notice("compaction", "The conversation was compacted.")
        elif kind == "user":
            typed = [part for part in parts if part.get("type") in ("text", "file") and not part.get("synthetic")]
            if typed or "text" in info:
                yield UserMessage(as_str(info.get("text")) or text_of(typed))
        elif kind == "assistant":
            for part in parts:
                yield from _activity(part, place)


def _activity(part: Frame, place: Place) -> Iterator[Event]:
    match part.get("type"):
        case "text":
            yield TextDelta(as_str(part.get("text")))
        case "reasoning":
            yield ThoughtDelta(as_str(part.get("text")))
        case "tool":
            id, state = as_str(part.get("callID") or part.get("id")), as_dict(part.get("state"))
            yield described(id, as_str(part.get("tool") or part.get("name")), as_dict(state.get("input")), place, None)
            if (status := state.get("status")) in ("completed", "error"):
                error = as_str(state.get("error")) or as_str(as_dict(state.get("error")).get("message"))
                failed = status == "error" or as_dict(state.get("metadata")).get("exit", 0) != 0
                yield ToolResult(id, error or text_of(state.get("output", state.get("content"))), failed)
