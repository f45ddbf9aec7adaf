"""Stop reasons, and which of an agent's words are the answer."""

import attrs
import pytest

from hagicode import Notice, TextDelta, TextDiscarded
from hagicode.plugin import End, NextMessage, Provider, RestartMessage, hookimpl
from hagicode_acp import AcpOptions, Quirks, _plugin, over_acp

PROVIDER = "acp"


def turn_with(quirks, stand_in, *steps, capabilities=()):
    class Plugin:
        map_event, build_command = staticmethod(_plugin.map_event), staticmethod(_plugin.build_command)

        @hookimpl
        def describe_provider(self):
            return over_acp(Provider(name="acp", options=AcpOptions, capabilities=set(capabilities)), quirks)

    stand_in.play(list(steps))
    return stand_in.turn(plugins=[Plugin(), stand_in])


@pytest.mark.parametrize(
    ("said", "reason"),
    [("end_turn", None), ("max_tokens", "token_limit"), ("refusal", "refusal"), ("max_turn_requests", "turn_limit")],
)
def test_stop_reasons(stand_in, said, reason):
    stand_in.play([stand_in.say("It is"), {"result": {"stopReason": said}}])
    _, result = stand_in.turn()
    assert (result.status, result.stop_reason, result.text) == ("failed" if reason else "completed", reason, "It is")


def test_a_provider_that_tells_endings_apart_says_end(stand_in):
    _, spoken = turn_with(Quirks, stand_in, stand_in.say("Hi."), stand_in.done, capabilities=["stop_reason"])
    image = stand_in.update("agent_message_chunk", content={"type": "image", "data": ""})
    _, shown = turn_with(Quirks, stand_in, image, stand_in.done, capabilities=["stop_reason"])
    assert (spoken.stop_reason, shown.status) == ("end", "completed")


@pytest.mark.parametrize(
    ("correct", "reason", "words"),
    [
        (lambda end, ending: end, "empty", "empty"),
        (lambda end, ending: End(stop_reason="empty"), "empty", "no text"),
        (lambda end, ending: attrs.evolve(end, stop_reason="refusal"), "refusal", "filtered"),
        (lambda end, ending: attrs.evolve(end, error=ending.failure("Prompt is too long")), "context_limit", "long"),
        (lambda end, ending: attrs.evolve(end, error=None), None, None),
    ],
)
def test_an_empty_turn_hides_nothing_that_a_quirk_knows(stand_in, correct, reason, words):
    class Knowing(Quirks):
        def end(self, end, ending):
            assert ending.is_empty
            return correct(end, ending)

    _, result = turn_with(Knowing, stand_in, stand_in.done)
    assert result.stop_reason == reason
    assert words in result.error.message if words else result.status == "completed"


@pytest.mark.parametrize(
    ("signal", "text", "discarded"),
    [
        (NextMessage(), "cd", []),
        (NextMessage(continues=True), "abcd", []),
        (RestartMessage(), "cd", [TextDiscarded("ab")]),
        (None, "abcd", []),
    ],
)
@pytest.mark.parametrize("by_frame", [False, True])
def test_what_another_message_means(stand_in, signal, text, discarded, by_frame):
    class Meaning(Quirks):
        def next_message(self, update):
            return super().next_message(update) if by_frame and signal else signal

        def mapped(self, frame, items):
            return [signal] * bool(signal) if frame.get("method") == "_vendor/again" else items

    a, b, c, d = (stand_in.say(letter, messageId=id) for letter, id in zip("abcd", "1122", strict=True))
    between = [{"method": "_vendor/again"}] * by_frame
    events, result = turn_with(Meaning, stand_in, a, b, *between, c, d, stand_in.done)
    assert events == [TextDelta("a"), TextDelta("b"), *discarded, TextDelta("c"), TextDelta("d")]
    assert result.text == text


def test_status_text_is_no_speech(stand_in):
    class Chatty(Quirks):
        reads_every_chunk = True

        def status_text(self, text, update):
            return Notice("warning", text) if text == "[busy]" else None

    events, result = turn_with(Chatty, stand_in, *map(stand_in.say, ["a", "b", "[busy]", "c"]), stand_in.done)
    assert (events[2], result.text) == (Notice("warning", "[busy]"), "abc")
    assert turn_with(Chatty, stand_in, stand_in.say("[busy]"), stand_in.done)[1].stop_reason == "empty"


def test_a_reason_from_a_quirk_keeps_the_agents_own_words(stand_in):
    class Knowing(Quirks):
        def end(self, end, ending):
            return attrs.evolve(end, stop_reason="context_limit")

    _, result = turn_with(Knowing, stand_in, {"error": {"code": -32603, "message": "Compaction failed"}})
    assert (result.stop_reason, result.error.message) == ("context_limit", "Compaction failed")
