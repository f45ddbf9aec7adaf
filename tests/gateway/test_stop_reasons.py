"""The stop reason is that of the reply that gave the answer."""

import pytest

from hagicode import TextDiscarded, TurnError
from hagicode.plugin import End
from hagicode_testing import Call, Say, ScriptedModel

pytestmark = pytest.mark.anyio

TITLE, SUBAGENT, COMPACTED = {"tools": 0}, {"task": "Look into it."}, {"task": "So far: much."}


def reply(text, finish="stop", *, calls=False, by=None):
    message = {"content": text, "tool_calls": [{"id": "1"}] if calls else None}
    return {"choices": [{"message": message, "finish_reason": finish}]}, by or {}


CASES = {
    "whole": ([reply("Done.")], "Done.", "end"),
    "trimmed": ([reply("\nIt is\n\nsafe to ", "length")], "It is safe to", "token_limit"),
    "cut title": ([reply("Done."), reply("Done.", "length", by=TITLE)], "Done.", "end"),
    "whole title": ([reply("It is", "length"), reply("It is", by=TITLE)], "It is", "token_limit"),
    "cut subagent": ([reply("Done."), reply("Done.", "length", by=SUBAGENT)], "Done.", "end"),
    "whole subagent": ([reply("It is", "length"), reply("Found.", by=SUBAGENT)], "It is", "token_limit"),
    "silent subagent": ([reply("Done."), reply("", "content_filter", by=SUBAGENT)], "Done.", "end"),
    "continued": ([reply("One,", "length"), reply(" two.")], "One, two.", "end"),
    "continued with nothing": ([reply("One,", "length"), reply("")], "One,", "token_limit"),
    "compacted": ([reply("Wait.", calls=True), reply("It is", "length", by=COMPACTED)], "Wait.It is", "token_limit"),
    "silently filtered": ([reply("Wait.", calls=True), reply("", "content_filter")], "Wait.", "refusal"),
    "silent after a call": ([reply("Wait.", "length", calls=True), reply("")], "Wait.", "end"),
    "ended in a call": ([reply("Wait.", calls=True)], "Wait.", None),
    "no finish": ([reply("Done."), reply("Done.", None)], "Done.", None),
    "unknown finish": ([reply("Done.", "insufficient_system_resource")], "Done.", None),
    "other words": ([reply("It is", "length")], "The CLI's own.", None),
}


async def test_which_reply_counts(stand_in, upstream):
    reasons = {}
    async with stand_in.session():
        for name, (replies, speech, _) in CASES.items():
            async with stand_in.turn(End(stop_reason="end")):
                for document, how in replies:
                    upstream.reply(document)
                    await stand_in.call(**how)
                stand_in.say(speech)
                stand_in.say("Void")
                stand_in.wire.emit(TextDiscarded("Void"))
            reasons[name] = stand_in.result.stop_reason
            assert (stand_in.result.status == "completed") is (reasons[name] in ("end", None))
    assert reasons == {name: reason for name, (*_, reason) in CASES.items()}


@pytest.mark.parametrize("api", ["anthropic", "chat", "responses", "gemini"])
async def test_each_dialect(stand_in, api):
    steps = {
        "end": Say("It is safe.", think="Is it?"),
        "token_limit": Say("It is safe.", finish="length"),
        "refusal": Say("It is safe.", finish="filter"),
        None: Call("tool0", say="It is safe."),
    }
    with ScriptedModel() as model:
        async with stand_in.session(api=api, url=model.url):
            for stream in (True, False):
                for reason, step in steps.items():
                    task = model.script(f"Case {reason}.", step)
                    contents = [{"role": "user", "parts": [{"text": task}]}]
                    async with stand_in.turn():
                        await stand_in.call(task, input=task, contents=contents, stream=stream)
                        stand_in.say("It is safe.")
                    assert stand_in.result.stop_reason == reason
                    assert (stand_in.result.usage.input_tokens, stand_in.result.usage.output_tokens) == (11, 7)


async def test_a_cli_that_can_tell_keeps_its_word(stand_in, upstream):
    stand_in.declare(capabilities={"stop_reason"})
    upstream.reply(reply("Done.", "length")[0])
    async with stand_in.one_turn(End(stop_reason="end")):
        await stand_in.call()
        stand_in.say("Done.")
    assert (stand_in.result.status, stand_in.result.stop_reason) == ("completed", "end")


async def test_a_failure_keeps_its_cause(stand_in, upstream):
    upstream.reply(reply("One,", "length")[0])
    upstream.reply({}, status=400)
    async with stand_in.one_turn(End(TurnError("model", "prompt is too long"))):
        await stand_in.call()
        stand_in.say("One,")
        await stand_in.call()
    assert stand_in.result.stop_reason == "context_limit"
