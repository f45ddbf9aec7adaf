"""One model call: what its request asks for, and the reading of its reply's bytes as they pass."""

import json
import re

import msgspec

from hagicode import Usage
from hagicode.plugin import Dialect, Frame, as_dict, as_dicts, as_list, as_str, parse_frame, text_of
from hagicode_gateway._dialects import READERS, Reply
from hagicode_gateway._server import LARGEST_BODY, Refusal

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{1000,}")
_BEFORE_CONTENT = b" \t\r\n\xef\xbb\xbf"
_LONGEST_NAME = 500
_BYTES_IN_A_TOKEN = 4
_BYTES_OF_AN_IMAGE = 6000


class Call:
    """`thread` is the same for the calls of one agent, and `None` for a side job without tools, such as a title."""

    def __init__(self, dialect: Dialect, body: bytes, model: str | None) -> None:
        request = _decoded(body)
        if not isinstance(request, dict):
            raise Refusal(400, "The body of a model call must be a JSON object.")
        if request.get("background"):
            raise Refusal(400, "The gateway does not forward a call with `background`, whose usage it would not see.")
        self.model, self.thread = model or as_str(request.get("model"))[:_LONGEST_NAME], _thread_of(request)
        self.reply = Reply()
        self.may_be_billed = True
        stream_options = as_dict(request.get("stream_options"))
        is_chat_stream = dialect == "chat" and bool(request.get("stream"))
        self._hides_usage = is_chat_stream and stream_options.get("include_usage") is not True
        if self._hides_usage:
            body = json.dumps(request | {"stream_options": stream_options | {"include_usage": True}}).encode()
        self.body = body
        self._read = READERS[dialect]
        self._unread = bytearray()
        self._is_whole: bool | None = None
        self._events = 0
        self._guessed_input: int | None = None

    def feed(self, data: bytes) -> bytes:
        """Gives what to pass on. That is `data`, unless an event that only we asked for must be taken out."""
        start = max(0, len(self._unread) - 3)
        self._unread += data
        if len(self._unread) > LARGEST_BODY:
            raise Refusal(502, f"The endpoint's reply has a part of more than {LARGEST_BODY >> 20} MiB.")
        if self._is_whole is None and (content := self._unread.lstrip(_BEFORE_CONTENT)):
            self._is_whole = content[:1] in b"{["  # Not by its Content-Type, which some endpoints leave out.
        kept = bytearray()
        while not self._is_whole and (end := _EVENT_END.search(self._unread, start)):
            event, start = bytes(self._unread[: end.end()]), 0
            del self._unread[: len(event)]
            kept += self._take_event(event)
        return bytes(kept) if self._hides_usage else data

    def flush(self) -> bytes:
        rest = bytes(self._unread)
        self._unread.clear()
        if self._is_whole:
            document = _decoded(rest)
            for frame in as_dicts(document) or [as_dict(document)]:  # Without `alt=sse`, Gemini streams a list.
                self._read(self.reply, frame)
        else:
            rest = self._take_event(rest)
        return rest if self._hides_usage else b""

    def unreported(self) -> Usage:
        """A guess at what the endpoint has not counted, so that hanging up early is no way round a budget."""
        usage = self.reply.usage
        if not self.may_be_billed:
            return Usage()
        if usage.input_tokens is None and self._guessed_input is None:
            text, images = _BASE64.subn(b"", self.body)
            self._guessed_input = (len(text) + images * _BYTES_OF_AN_IMAGE) // _BYTES_IN_A_TOKEN
        is_counted = usage.output_tokens is not None and (self.reply.is_finished or self._is_whole)
        return Usage(
            input_tokens=self._guessed_input if usage.input_tokens is None else None,
            output_tokens=None if is_counted else max(0, self._events - (usage.output_tokens or 0)),
        )

    def _take_event(self, event: bytes) -> bytes:
        lines = [line[5:] for line in event.lstrip(_BEFORE_CONTENT).splitlines() if line.startswith(b"data:")]
        if not (frame := as_dict(_decoded(b"\n".join(lines)))):
            return event
        self._events += 1
        self._read(self.reply, frame)
        return b"" if frame.get("usage") and not frame.get("choices") else event


def _decoded(data: bytes) -> object:
    """msgspec is several times as fast, but refuses the lone surrogates that CLIs leave when they clip a text."""
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return parse_frame(data.decode(errors="replace"))


def _thread_of(request: Frame) -> int | None:
    """A subagent starts from another message than its parent, and mostly has other tools."""
    messages = as_dicts(request.get("messages") or request.get("input") or request.get("contents"))
    added = [message.get("tools") for message in messages if message.get("type") == "additional_tools"]  # Codex.
    tools = [tool for group in (request.get("tools"), *added) for tool in as_dicts(group)]
    if not (count := sum(len(as_list(tool.get("functionDeclarations", [tool]))) for tool in tools)):
        return None
    first = next((message for message in messages if message.get("role") == "user"), {})
    return hash((count, text_of(first.get("content") or first.get("parts"))))
