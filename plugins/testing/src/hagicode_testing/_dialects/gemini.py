"""Gemini's generateContent."""

import json
from collections.abc import Iterator

import attrs

from hagicode.plugin import as_dict, text_of
from hagicode_testing._dialects.common import Json, paced
from hagicode_testing._script import TOKENS_OUT, Message, Speech

TOO_LONG = {
    "status": "INVALID_ARGUMENT",
    "message": "The input token count (1048577) exceeds the maximum number of tokens allowed (1048576).",
}
OVERLOAD = {"error": {"code": 503, "status": "UNAVAILABLE", "message": "Overloaded"}}
_FINISHES = {"length": "MAX_TOKENS", "filter": "SAFETY", None: "STOP"}


def messages(request: Json) -> Iterator[Message]:
    yield Message("system", text_of(as_dict(request.get("systemInstruction")).get("parts")))
    for entry in request["contents"]:
        for part in entry.get("parts", ()):
            if result := part.get("functionResponse"):
                yield Message("tool", json.dumps(result.get("response"), ensure_ascii=False))
            else:
                yield Message("assistant" if entry.get("role") == "model" else "user", part.get("text", ""))


def _candidate(*parts: Json, **more: str) -> Json:
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}]}


def whole(speech: Speech, model: str) -> Json:
    calls = [{"functionCall": {"name": speech.call.tool, "args": speech.call.input}}] if speech.call else []
    usage = {
        "promptTokenCount": speech.tokens,
        "candidatesTokenCount": TOKENS_OUT,
        "totalTokenCount": speech.tokens + TOKENS_OUT,
    }
    return _candidate({"text": speech.text}, *calls, finishReason=_FINISHES[speech.finish]) | {
        "modelVersion": model,
        "usageMetadata": usage,
    }


def stream(speech: Speech, model: str) -> Iterator[Json]:
    if speech.thought:
        yield _candidate({"thought": True, "text": speech.thought})
    yield from (_candidate({"text": piece}) for piece in paced(speech))
    if not speech.cut:
        yield whole(attrs.evolve(speech, pieces=()), model)
