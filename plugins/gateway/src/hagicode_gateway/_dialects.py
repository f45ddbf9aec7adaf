"""What a reply says of its usage, its text and its end, in each of the four dialects."""

from collections.abc import Callable
from typing import Literal

import attrs

from hagicode import Usage
from hagicode.plugin import Dialect, Frame, as_dict, as_dicts, as_int, as_str

Finish = Literal["end", "token_limit", "refusal", "context_limit"]

_FINISHES: dict[Finish, str] = {
    "end": "end_turn stop_sequence tool_use stop tool_calls function_call completed",
    "token_limit": "max_tokens length max_output_tokens",
    "refusal": "refusal content_filter safety recitation blocklist prohibited_content spii image_safety",
    "context_limit": "model_context_window_exceeded",
}
_FINISH_OF = {word: finish for finish, words in _FINISHES.items() for word in words.split()}
_KEPT_CHARACTERS = 400


def squeezed(text: str) -> str:
    """CLIs trim and join what the model says, so texts are compared without their white space."""
    return "".join(text.split())


@attrs.define
class Reply:
    """What is known of one reply so far. `tail` is the end of its squeezed text."""

    model: str = ""
    usage: Usage = attrs.field(factory=Usage)
    cached_for_an_hour: int = 0
    searches: int = 0
    price_context: dict[str, str] = attrs.field(factory=dict)
    tail: str = ""
    calls_tools: bool = False
    finish: Finish | None = None
    is_finished: bool = False

    def say(self, text: object) -> None:
        self.tail = (self.tail + squeezed(as_str(text)))[-_KEPT_CHARACTERS:]

    def end(self, word: object) -> None:
        if word := as_str(word):
            self.is_finished, self.finish = True, _FINISH_OF.get(word.lower())

    def note_terms(self, holder: Frame) -> None:
        self.model = as_str(holder.get("model") or holder.get("modelVersion")) or self.model
        self.price_context |= {name: value for name in ("service_tier", "speed") if (value := as_str(holder.get(name)))}

    def count(self, prompt: int | None, output: int | None, *, read: int | None, written: int | None = None) -> None:
        """For the dialects whose count of the prompt includes what was cached."""
        if prompt is not None or output is not None:
            fresh = prompt and max(0, prompt - (read or 0) - (written or 0))
            self.usage = Usage(
                input_tokens=fresh, output_tokens=output, cache_read_tokens=read, cache_write_tokens=written
            )


def _count(holder: Frame, name: str) -> int | None:
    value = as_int(holder.get(name))
    return value if value is not None and value >= 0 else None


def _largest(*counts: int | None) -> int | None:
    return max((count for count in counts if count is not None), default=None)


def _anthropic(reply: Reply, frame: Frame) -> None:
    message, delta = as_dict(frame.get("message")) or frame, as_dict(frame.get("delta"))
    for block in [*as_dicts(message.get("content")), as_dict(frame.get("content_block")), delta]:
        reply.say(block.get("text"))
        reply.calls_tools |= block.get("type") == "tool_use"
    reply.end(delta.get("stop_reason") or message.get("stop_reason"))
    if usage := as_dict(message.get("usage")):
        reply.note_terms(message)
        reply.note_terms(usage)
        before = reply.usage  # The counts are totals, but a later event may leave some out, or give 0 for them.
        reply.usage = Usage(
            input_tokens=_count(usage, "input_tokens") or _largest(before.input_tokens, _count(usage, "input_tokens")),
            output_tokens=_largest(before.output_tokens, _count(usage, "output_tokens")),
            cache_read_tokens=_largest(before.cache_read_tokens, _count(usage, "cache_read_input_tokens")),
            cache_write_tokens=_largest(before.cache_write_tokens, _count(usage, "cache_creation_input_tokens")),
        )
        for_an_hour = _count(as_dict(usage.get("cache_creation")), "ephemeral_1h_input_tokens")
        reply.cached_for_an_hour = for_an_hour or reply.cached_for_an_hour
        reply.searches = _count(as_dict(usage.get("server_tool_use")), "web_search_requests") or reply.searches


def _chat(reply: Reply, frame: Frame) -> None:
    choice = next((choice for choice in as_dicts(frame.get("choices")) if not choice.get("index")), {})
    message = as_dict(choice.get("delta") or choice.get("message"))
    reply.say(message.get("content"))
    reply.calls_tools |= bool(message.get("tool_calls"))
    reply.end(choice.get("finish_reason"))
    if usage := as_dict(frame.get("usage") or choice.get("usage")):  # Moonshot puts it in the choice.
        reply.note_terms(frame)
        details, prompt = as_dict(usage.get("prompt_tokens_details")), _count(usage, "prompt_tokens")
        total = _count(usage, "total_tokens")
        rest = total - prompt if total and prompt and total > prompt else None  # xAI counts reasoning only there.
        read = _largest(_count(details, "cached_tokens"), _count(usage, "prompt_cache_hit_tokens"))
        reply.count(
            prompt,
            _largest(_count(usage, "completion_tokens"), rest),
            read=_largest(read, _count(usage, "cached_tokens")),
            written=_count(details, "cache_write_tokens"),
        )


def _responses(reply: Reply, frame: Frame) -> None:
    if frame.get("type") == "response.output_text.delta":
        return reply.say(frame.get("delta"))
    response = as_dict(frame.get("response")) or frame
    items, is_streamed = [*as_dicts(response.get("output")), as_dict(frame.get("item"))], bool(reply.tail)
    reply.calls_tools |= any(item.get("type") in ("function_call", "custom_tool_call") for item in items)
    reply.searches = sum(item.get("type") == "web_search_call" for item in items[:-1]) or reply.searches
    for item in items:
        for part in as_dicts(item.get("content")) if item.get("type") == "message" and not is_streamed else ():
            reply.say(part.get("text"))
    if (status := response.get("status")) in ("completed", "incomplete", "failed"):
        reply.end(as_dict(response.get("incomplete_details")).get("reason") or status)
    if usage := as_dict(response.get("usage")):
        reply.note_terms(response)
        details = as_dict(usage.get("input_tokens_details"))
        read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
        reply.count(_count(usage, "input_tokens"), _count(usage, "output_tokens"), read=read, written=written)


def _gemini(reply: Reply, frame: Frame) -> None:
    candidate = next((each for each in as_dicts(frame.get("candidates")) if not each.get("index")), {})
    for part in as_dicts(as_dict(candidate.get("content")).get("parts")):
        reply.say(None if part.get("thought") else part.get("text"))
        reply.calls_tools |= "functionCall" in part
    reply.end("safety" if as_dict(frame.get("promptFeedback")).get("blockReason") else candidate.get("finishReason"))
    usage = as_dict(frame.get("usageMetadata"))
    if (prompt := _count(usage, "promptTokenCount")) is not None:
        reply.note_terms(frame)
        output = (_count(usage, "candidatesTokenCount") or 0) + (_count(usage, "thoughtsTokenCount") or 0)
        prompt += _count(usage, "toolUsePromptTokenCount") or 0
        reply.count(prompt, output, read=_count(usage, "cachedContentTokenCount"))


# Each takes one event of a stream, or a whole reply.
READERS: dict[Dialect, Callable[[Reply, Frame], None]] = {
    "anthropic": _anthropic,
    "chat": _chat,
    "responses": _responses,
    "gemini": _gemini,
}
