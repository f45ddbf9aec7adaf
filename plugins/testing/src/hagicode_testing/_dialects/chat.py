"""OpenAI Chat Completions."""

import json
import time
from collections.abc import Iterator

from hagicode.plugin import text_of
from hagicode_testing._dialects.common import Json, fresh_id, paced
from hagicode_testing._script import TOKENS_OUT, Message, Speech

TOO_LONG = {
    "code": "context_length_exceeded",
    "message": "This model's maximum context length is 128000 tokens. Your messages resulted in 128001 tokens.",
}
OVERLOAD = {"error": {"type": "overloaded_error", "code": 503, "message": "Overloaded"}}
_FINISHES = {"length": "length", "filter": "content_filter"}


def messages(request: Json) -> Iterator[Message]:
    for entry in request["messages"]:
        yield Message("system" if entry["role"] == "developer" else entry["role"], text_of(entry.get("content")))


def whole(speech: Speech, model: str) -> Json:
    message: Json = {"role": "assistant", "content": speech.text}
    if speech.call:
        function = {"name": speech.call.tool, "arguments": json.dumps(speech.call.input)}
        message["tool_calls"] = [{"type": "function", "index": 0, "id": fresh_id("call_"), "function": function}]
    finish = _FINISHES[speech.finish] if speech.finish else "tool_calls" if speech.call else "stop"
    return {
        "object": "chat.completion",
        "id": fresh_id("chatcmpl-"),
        "model": model,
        "created": int(time.time()),
        "choices": [{"index": 0, "finish_reason": finish, "message": message}],
        "usage": {
            "prompt_tokens": speech.tokens,
            "completion_tokens": TOKENS_OUT,
            "total_tokens": speech.tokens + TOKENS_OUT,
        },
    }


def stream(speech: Speech, model: str) -> Iterator[Json | str]:
    envelope: Json = whole(speech, model) | {"object": "chat.completion.chunk"}
    usage, (choice,) = envelope.pop("usage"), envelope.pop("choices")
    for delta in _deltas(speech, choice["message"]):
        yield envelope | {"choices": [{"index": 0, "finish_reason": None, "delta": delta}]}
    if speech.cut:
        return
    yield envelope | {"choices": [{"index": 0, "finish_reason": choice["finish_reason"], "delta": {}}], "usage": usage}
    yield "[DONE]"


def _deltas(speech: Speech, message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    if speech.thought:
        yield {"reasoning_content": speech.thought}
    yield from ({"content": piece} for piece in paced(speech))
    if speech.call:
        yield {"tool_calls": message["tool_calls"]}
