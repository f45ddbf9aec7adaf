"""OpenAI Responses."""

import json
import time
from collections.abc import Iterable, Iterator
from typing import Any

from hagicode.plugin import text_of
from hagicode_testing._dialects.common import Json, fresh_id, paced
from hagicode_testing._script import TOKENS_OUT, Message, Speech

TOO_LONG = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}
OVERLOAD = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
_FINISHES = {"length": "max_output_tokens", "filter": "content_filter"}


def messages(request: Json) -> Iterator[Message]:
    yield Message("system", text_of(request.get("instructions")))
    if isinstance(request["input"], str):
        yield Message("user", request["input"])
        return
    for item in request["input"]:
        if item.get("type") == "agent_message":  # A task or a report from another of Codex's agents.
            parts = (part.get("text") or part.get("encrypted_content", "") for part in item["content"])
            yield Message("user", "".join(parts))
            continue
        if item.get("type") == "configuration_update":  # Pi's change of settings, which nobody said.
            continue
        role: Any = "tool" if item.get("type", "").endswith("_output") else item.get("role", "assistant")
        yield Message("system" if role == "developer" else role, text_of(item.get("output") or item.get("content")))


def _items(speech: Speech) -> Iterator[Json]:
    if speech.thought:
        yield {
            "type": "reasoning",
            "id": fresh_id("rs_"),
            "summary": [{"type": "summary_text", "text": speech.thought}],
        }
    if speech.pieces:
        content = [{"type": "output_text", "annotations": [], "text": speech.text}]
        yield {
            "type": "message",
            "id": fresh_id("msg_"),
            "status": "completed",
            "role": "assistant",
            "content": content,
            **({"phase": speech.phase} if speech.phase else {}),
        }
    if speech.call:
        *group, name = speech.call.tool.rsplit("/", 1)
        yield {
            "type": "function_call",
            "id": fresh_id("fc_"),
            "status": "completed",
            "call_id": fresh_id("call_"),
            "name": name,
            "arguments": json.dumps(speech.call.input),
            **({"namespace": group[0]} if group else {}),
        }
    if speech.code:
        ids = {"id": fresh_id("ctc_"), "call_id": fresh_id("call_")}
        yield {"type": "custom_tool_call", **ids, "namespace": "functions", "name": "exec", "input": speech.code}


def whole(speech: Speech, model: str) -> Json:
    return {
        "object": "response",
        "id": fresh_id("resp_"),
        "model": model,
        "created_at": int(time.time()),
        "status": "incomplete" if speech.finish else "completed",
        "incomplete_details": {"reason": _FINISHES[speech.finish]} if speech.finish else None,
        "output": list(_items(speech)),
        "usage": {
            "input_tokens": speech.tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": TOKENS_OUT,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": speech.tokens + TOKENS_OUT,
        },
    }


def stream(speech: Speech, model: str) -> Iterator[Json]:
    for number, event in enumerate(_events(speech, whole(speech, model))):
        yield event | {"type": f"response.{event['type']}", "sequence_number": number}


def _events(speech: Speech, response: Json) -> Iterator[Json]:
    blank_response: Json = {"output": [], "usage": None, "incomplete_details": None}
    yield {"type": "created", "response": response | {"status": "in_progress", **blank_response}}
    for index, item in enumerate(response["output"]):
        blank, kind, pieces = _in_pieces(item, speech)
        yield {"type": "output_item.added", "output_index": index, "item": item | blank}
        yield from (kind | {"output_index": index, "item_id": item["id"], "delta": piece} for piece in pieces)
        if speech.cut and item["type"] == "message":
            return
        yield {"type": "output_item.done", "output_index": index, "item": item}
    if not speech.cut:
        yield {"type": response["status"], "response": response}


def _in_pieces(item: Json, speech: Speech) -> tuple[Json, Json, Iterable[str]]:
    if item["type"] == "reasoning":
        return {"summary": []}, {"type": "reasoning_summary_text.delta", "summary_index": 0}, [speech.thought]
    if item["type"] == "message":
        return (
            {"status": "in_progress", "content": []},
            {"type": "output_text.delta", "content_index": 0},
            paced(speech),
        )
    if item["type"] == "custom_tool_call":
        return {}, {}, ()
    return {"status": "in_progress", "arguments": ""}, {"type": "function_call_arguments.delta"}, [item["arguments"]]
