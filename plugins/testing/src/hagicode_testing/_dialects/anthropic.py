"""Anthropic Messages."""

import json
from collections.abc import Iterable, Iterator

from hagicode.plugin import text_of
from hagicode_testing._dialects.common import Json, fresh_id, paced
from hagicode_testing._script import TOKENS_OUT, Message, Speech

TOO_LONG = {"message": "prompt is too long: 1000001 tokens > 1000000 maximum"}
OVERLOAD = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
_FINISHES = {"length": "max_tokens", "filter": "refusal"}


def messages(request: Json) -> Iterator[Message]:
    yield Message("system", text_of(request.get("system")))
    for entry in request["messages"]:
        blocks = entry["content"] if isinstance(entry["content"], list) else [{"text": entry["content"]}]
        for block in blocks:
            is_result = block.get("type") == "tool_result"
            yield Message(
                "tool" if is_result else entry["role"], text_of(block.get("content" if is_result else "text"))
            )


def whole(speech: Speech, model: str) -> Json:
    blocks: list[Json] = [{"type": "text", "text": speech.text}] if speech.pieces else []
    if speech.call:
        blocks.append(
            {"type": "tool_use", "id": fresh_id("toolu_"), "name": speech.call.tool, "input": speech.call.input}
        )
    return {
        "type": "message",
        "id": fresh_id("msg_"),
        "model": model,
        "role": "assistant",
        "content": blocks,
        "stop_reason": _FINISHES[speech.finish] if speech.finish else "tool_use" if speech.call else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": speech.tokens, "output_tokens": TOKENS_OUT},
    }


def stream(speech: Speech, model: str) -> Iterator[Json]:
    message = whole(speech, model)
    opening: Json = {"content": [], "stop_reason": None, "usage": {"input_tokens": speech.tokens, "output_tokens": 0}}
    yield {"type": "message_start", "message": message | opening}
    thinking = [{"type": "thinking", "thinking": "", "signature": ""}] if speech.thought else []
    for index, block in enumerate(thinking + message["content"]):
        blank, deltas = _in_pieces(block, speech)
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        if speech.cut and block["type"] == "text":
            return
        yield {"type": "content_block_stop", "index": index}
    if speech.cut:
        return
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": TOKENS_OUT}}
    yield {"type": "message_stop"}


def _in_pieces(block: Json, speech: Speech) -> tuple[Json, Iterable[Json]]:
    if block["type"] == "text":
        return {"text": ""}, ({"type": "text_delta", "text": piece} for piece in paced(speech))
    if block["type"] == "tool_use":
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    signature = {"type": "signature_delta", "signature": "c2NyaXB0ZWQ="}
    return {}, [{"type": "thinking_delta", "thinking": speech.thought}, signature]
