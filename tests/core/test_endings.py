import attrs
import pytest

import hagicode
from hagicode import TextDelta, TextDiscarded, TurnError
from hagicode.plugin import End, KeepAnswer, NextMessage, Relaunch, RestartMessage, hookimpl

pytestmark = pytest.mark.anyio


class Signals:
    """The stand-in, with a frame that is mapped to whatever its code gives."""

    def __init__(self, tells=True, **changes):
        import stand_in_provider

        self.base = base = stand_in_provider
        provider = base.describe_provider()
        capabilities = provider.capabilities | {"interpret", *(["stop_reason"] if tells else [])}
        self.provider = attrs.evolve(provider, capabilities=capabilities, **changes)
        self.build_command = base.build_command

    @hookimpl
    def describe_provider(self):
        return self.provider

    @hookimpl
    def map_event(self, frame, state):
        if "stderr" in frame:
            return [hagicode.Notice("warning", frame["stderr"]), End()]
        names = {cls.__name__: cls for cls in (End, KeepAnswer, NextMessage, RestartMessage, TextDiscarded, TurnError)}
        return [eval(frame["give"], names)] if "give" in frame else self.base.map_event(frame, state)


def give(code):
    return f"send(give={code!r})"


def ending(reason, said="Some"):
    return f"say({said!r}); " + give(f"End(stop_reason={reason!r})") + "; pause()"


@pytest.mark.parametrize(
    ("reason", "advice"),
    [
        ("token_limit", "shorter answer"),
        ("refusal", "Reword"),
        ("context_limit", "new conversation"),
        ("turn_limit", "another prompt"),
        ("blocked", "hook"),
    ],
)
async def test_any_reason_but_end_fails_with_advice_and_keeps_the_text(reason, advice):
    with pytest.raises(hagicode.TurnFailed, match=advice) as failure:
        await hagicode.run("stand-in", ending(reason), plugins=[Signals(tells=False)])
    result = failure.value.result
    assert (result.stop_reason, result.error.kind, result.text) == (reason, "model", "Some")


@pytest.mark.parametrize(("tells", "reason"), [(True, "end"), (False, None)])
async def test_end_is_claimed_only_for_a_cli_that_can_tell(tells, reason):
    assert (await hagicode.run("stand-in", ending("end"), plugins=[Signals(tells)])).stop_reason == reason


async def test_an_empty_turn_fails_only_where_its_provider_says_that_the_model_ended(events):
    silent, called = ending("end", " \n"), "send(type='call', id='1'); " + ending("end", "")
    results = [(await events(code, plugins=[Signals()]))[-1].result for code in (silent, called, "pass")]
    assert [(result.status, result.stop_reason) for result in results] == [
        ("failed", "empty"),
        ("completed", "end"),
        ("completed", None),
    ]


async def test_a_command_need_not_be_answered():
    plugin = Signals()

    class Commands(plugin.base.StandInDriver):
        async def prompt(self, prompt):
            self.wire.emit(End(stop_reason="end"))

    plugins = [Signals(driver=Commands)]
    assert (await hagicode.run("stand-in", "/clear", interpret=True, plugins=plugins)).status == "completed"
    for text, interpret in [("/clear", False), ("Read @a.py", True)]:
        with pytest.raises(hagicode.TurnFailed, match="no text and no tool call"):
            await hagicode.run("stand-in", text, interpret=interpret, plugins=plugins)


@pytest.mark.parametrize(
    ("given", "words", "kind", "reason"),
    [
        ("model", "Prompt is too long", "model", "context_limit"),
        ("model", "This model's maximum context length is 8192 tokens", "model", "context_limit"),
        ("model", "Credit balance is too low", "rate_limit", None),
        ("model", "No such model", "model", None),
        ("crashed", "Prompt is too long", "crashed", None),
    ],
)
async def test_the_endpoints_words_give_the_cause(events, given, words, kind, reason):
    result = (await events(f"send(type='end', error={given!r}, message={words!r}); pause()"))[-1].result
    assert (result.error.kind, result.error.message, result.stop_reason) == (kind, words, reason)


async def test_a_restart_voids_only_the_latest_message_and_a_continuation_adds(events):
    steps = ["say('Old.')", give("NextMessage()"), "say('First,')", give("NextMessage(continues=True)")]
    steps += ["say(' sec')", "say('on')", give("RestartMessage()"), give("RestartMessage()"), "say(' second.!')"]
    seen = await events("; ".join([*steps, give("TextDiscarded('!')")]), plugins=[Signals()])
    assert [event.text for event in seen if isinstance(event, TextDiscarded)] == [" secon", "!"]
    assert seen[-1].result.text == "First, second."


async def test_a_kept_part_outlasts_tool_calls_and_later_messages(events):
    steps = ["say('Part. ')", give("KeepAnswer()"), "say('Looking.')", "send(type='call', id='1')", "say('Rest.')"]
    assert (await events("; ".join(steps), plugins=[Signals()]))[-1].result.text == "Part. Rest."


async def test_a_steer_waits_for_the_process_that_takes_the_prompt():
    class Relaunching(Signals().base.StandInDriver):
        async def prompt(self, prompt):
            if self.options.model is None:
                raise Relaunch(model="other")
            await super().prompt(prompt)

    async with (
        hagicode.open_session("stand-in", plugins=[Signals(driver=Relaunching)]) as session,
        session.stream("say(wait_for(steering))") as turn,
    ):
        await session.steer("steered")
        assert TextDelta("steered") in [event async for event in turn]


async def test_a_provider_can_ask_for_whole_lines_of_stderr_without_keys(events):
    code = "os.write(2, b'key very-'); pause(0.05); os.write(2, b'secret\\n'); pause()"
    seen = await events(code, token="very-secret", plugins=[Signals(maps_stderr=True)])
    assert hagicode.Notice("warning", "key <secret>") in seen
