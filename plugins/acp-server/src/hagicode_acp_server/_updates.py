"""Events and results, in the protocol's words."""

import os
import re
from collections.abc import Iterator

import hagicode
from hagicode import Event, FileChange, PermissionRequest, Result, ToolCall, TurnFailed
from hagicode.plugin import HOST_SERVER, Frame
from hagicode_acp import STOP_REASONS
from hagicode_acp_server._params import CLIENTS_TOOLS


def _text(text: str) -> Frame:
    return {"type": "text", "text": text}


def _chunk(kind: str, text: str, **meta: object) -> Frame:
    chunk = {"sessionUpdate": f"{kind}_chunk", "content": _text(text)}
    return chunk | {"_meta": {"hagicode": meta}} if meta else chunk


class Updates:
    """Remembers the calls that are open, since an update replaces a call's whole content."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._diffs: dict[str, list[Frame]] = {}
        self._outputs: dict[str, str] = {}

    def of(self, event: Event) -> Frame | None:
        match event:
            case hagicode.ToolCall():
                call = described(event, self._cwd)
                self._diffs[event.id] = call["content"]
                return {"sessionUpdate": "tool_call", "status": "pending", **call}
            case hagicode.ToolUpdate():
                self._outputs[event.id] = output = self._outputs.get(event.id, "") + event.output
                return _progress(event.id, "in_progress", [], output)
            case hagicode.ToolResult():
                self._outputs.pop(event.id, None)
                diffs, status = self._diffs.pop(event.id, []), "failed" if event.is_error else "completed"
                return _progress(event.id, status, [] if event.is_error else diffs, event.output)
            case hagicode.Notice():  # Version 1 has no notices, and a thought is shown apart from the answer.
                return _chunk("agent_thought", f"\n{event.message}\n", notice=event.kind)
        return _spoken(event) if event.parent_id is None else None


def _spoken(event: Event) -> Frame | None:
    match event:
        case hagicode.UserMessage():
            return _chunk("user_message", event.text)
        case hagicode.TextDelta():
            return _chunk("agent_message", event.text)
        case hagicode.ThoughtDelta():
            return _chunk("agent_thought", event.text)
        case hagicode.TextDiscarded():
            return _chunk("agent_message", "\n\n", discarded=event.text)
        case hagicode.PlanUpdate():
            entries = [{"content": step.text, "status": step.status, "priority": "medium"} for step in event.steps]
            return {"sessionUpdate": "plan", "entries": entries}
    return None


def _progress(id: str, status: str, diffs: list[Frame], output: str) -> Frame:
    content = [*diffs, {"type": "content", "content": _text(output)}]
    return {"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status, "content": content}


def described(intent: ToolCall | PermissionRequest, cwd: str) -> Frame:
    """The title is all that some clients show before they ask, so it holds the whole command."""
    id, name = (intent.id, intent.name) if isinstance(intent, ToolCall) else (intent.tool_call_id, intent.tool)
    folder = os.path.join(cwd, intent.cwd or "")
    known = {"command": intent.command, "cwd": intent.command and intent.cwd, "url": intent.url}
    title = intent.command or " ".join([name, *([intent.url] if intent.url else intent.paths)])
    return {
        "toolCallId": id or intent.id,
        "name": name.replace(CLIENTS_TOOLS, HOST_SERVER),
        "title": title if intent.cwd in (None, cwd) else f"{title}  (in {intent.cwd})",
        "kind": "fetch" if intent.url and intent.kind != "execute" else intent.kind,
        "rawInput": intent.input | {key: value for key, value in known.items() if value},
        "locations": [{"path": os.path.join(folder, path)} for path in intent.paths],
        "content": [diff for change in intent.changes for diff in _diffs(change, folder)],
    }


def _diffs(change: FileChange, folder: str) -> Iterator[Frame]:
    """One for each hunk: the protocol wants the text before and after."""
    header, *hunks = re.split(r"^@@.*\n", change.diff or "", flags=re.MULTILINE)
    for hunk in hunks:
        lines = re.findall(r"^([-+ ])(.*\n)(\\.*\n)?", hunk, flags=re.MULTILINE)
        old, new = ("".join(text[:-1] if cut else text for mark, text, cut in lines if mark != other) for other in "+-")
        before = None if "--- /dev/null" in header else old
        yield {"type": "diff", "path": os.path.join(folder, change.path), "oldText": before, "newText": new}


def ending(result: Result) -> Frame:
    """Raises for a failure that the protocol has no stop reason for."""
    if result.status == "failed" and result.stop_reason in (None, "end", "empty"):
        raise TurnFailed(result)
    reason = "cancelled" if result.status == "cancelled" else STOP_REASONS[result.stop_reason or "end"]
    error = {"kind": result.error.kind, "message": result.error.message} if result.error else {}
    reply: Frame = {"stopReason": reason, "_meta": {"hagicode": {"stopReason": result.stop_reason, **error}}}
    used = result.usage
    if used.input_tokens is not None and used.output_tokens is not None:
        counts = {
            "inputTokens": used.input_tokens,
            "outputTokens": used.output_tokens,
            "cachedReadTokens": used.cache_read_tokens or 0,
            "cachedWriteTokens": used.cache_write_tokens or 0,
        }
        reply["usage"] = counts | {"totalTokens": sum(counts.values())}
    return reply
