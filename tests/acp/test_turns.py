"""Updates to events, and how a turn ends."""

import pytest

import hagicode
from hagicode import (
    Notice,
    PlanStep,
    PlanUpdate,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    Unrecognized,
    Usage,
)

PROVIDER = "acp"


def test_updates_and_the_result_in_one_write_keep_their_order(stand_in):
    entries = [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "blocked"}]
    strangers = [
        stand_in.update("from_the_future"),
        stand_in.update("agent_message_chunk", content={"type": "image", "data": ""}),
        {"method": "_vendor/news", "params": {}},
    ]
    steps = [
        stand_in.update("user_message_chunk", content={"type": "text", "text": "Go."}),
        stand_in.update("agent_thought_chunk", content={"type": "text", "text": "Hm."}),
        *map(stand_in.say, ["One", "", " two"]),
        stand_in.say("Aside.", session="child"),
        stand_in.update("plan", entries=entries),
        stand_in.update("plan_removed", planId="p"),
        stand_in.update("session_info_update", title="A title"),
        stand_in.update("notice", severity="warning", title="Slow", description="The model is busy."),
        stand_in.update("compaction_update", compactionId="c", status="completed"),
    ]
    stand_in.play([*steps, *strangers, stand_in.done])
    events, result = stand_in.turn()
    assert events == [
        ThoughtDelta("Hm."),
        TextDelta("One"),
        TextDelta(" two"),
        TextDelta("Aside.", parent_id="child"),
        PlanUpdate((PlanStep("Read", "completed"), PlanStep("Fix"))),
        PlanUpdate(()),
        Notice("warning", "Slow: The model is busy."),
        Notice("compaction", "The conversation was compacted."),
        *(Unrecognized({"jsonrpc": "2.0", **frame}) for frame in strangers),
    ]
    assert (result.status, result.text) == ("completed", "One two")


def test_an_update_after_the_result_is_not_the_next_turns(stand_in):
    late_result = stand_in.update("tool_call_update", toolCallId="old", status="completed")
    stand_in.play(
        [stand_in.say("First.", messageId="a"), stand_in.done, stand_in.say("Late.")],
        [stand_in.say("Later.", messageId="a"), late_result, stand_in.say("Second.", messageId="b"), stand_in.done],
    )
    with stand_in.session() as session:
        assert session.run("One.").text == "First."
        with session.stream("Two.") as turn:
            assert list(turn)[:-1] == [TextDelta("Second.")]


def test_a_tool_call_is_merged(stand_in):
    def change(**fields):
        return stand_in.update("tool_call_update", toolCallId="t", **fields)

    steps = [
        stand_in.say("Let me see."),
        stand_in.update("tool_call", toolCallId="t", title="Shell", status="pending", rawInput={}),
        change(title="Running make", kind="execute", rawInput={"command": "make"}),
        change(status="in_progress", content=stand_in.content("a")),
        change(content=stand_in.content("ab"), kind=None),
        change(status="failed", rawOutput={"exit": 2}),
        change(status="completed"),
        stand_in.update("tool_call", toolCallId="open", title="Wait", rawInput={}),
        stand_in.say("It broke."),
    ]
    stand_in.play([*steps, stand_in.done])
    events, _ = stand_in.turn()
    assert events[1:] == [
        ToolCall("t", "Shell", "execute", {"command": "make"}),
        ToolUpdate("t", "a"),
        ToolUpdate("t", "b"),
        ToolResult("t", '{"exit": 2}', True),
        TextDelta("It broke."),
        ToolCall("open", "Wait"),
        ToolResult("open", "The turn ended before this call did.", True),
    ]


def test_endings_that_are_failures(stand_in):
    def error(code, message="Internal error", **data):
        return {"error": {"code": code, "message": message, "data": data}}

    cases = [
        (stand_in.done, "model", "empty"),
        ({"result": {"stopReason": "refusal"}}, "model", "refused"),
        ({"result": {"stopReason": "max_tokens"}}, "model", "cut off"),
        ({"result": {"stopReason": "melted"}}, "protocol", "melted"),
        ({"result": None}, "protocol", "stop reason"),
        (error(-32000, "Log in"), "auth", "Log in"),
        (error(-32603, details="Error code: 429"), "rate_limit", "Error code: 429"),
        (error(-32603, details="line 401 is too long"), "model", "line 401"),
        (error(-32602, "Invalid params"), "protocol", "Invalid params"),
    ]
    stand_in.play(*([ending] for ending, _, _ in cases))
    with stand_in.session() as session:
        for _, kind, words in cases:
            with pytest.raises(hagicode.TurnFailed, match=rf"^{kind}: .*{words}"):
                session.run("Go.")
    assert stand_in.starts == 1


def test_a_session_that_the_agent_dropped_is_resumed_in_a_new_process(stand_in):
    dropped = {"error": {"code": -32602, "message": "Session not found: s"}}
    stand_in.play([stand_in.say("Hello."), stand_in.done], [dropped], abilities={"sessionCapabilities": {"resume": {}}})
    with stand_in.session() as session:
        session.run("One.")
        with pytest.raises(hagicode.TurnFailed, match=r"^session_not_found"):
            session.run("Two.")
        assert session.run("Three.").text == "Hello."
    assert (stand_in.starts, len(stand_in.params("session/resume"))) == (2, 1)


def test_usage_is_this_turns_and_does_not_overlap(stand_in):
    def turn(total, cost):
        usage = {
            "inputTokens": 100,
            "outputTokens": 20,
            "cachedReadTokens": 60,
            "thoughtTokens": 5,
            "totalTokens": total,
        }
        spent = stand_in.update("usage_update", used=1, size=9, cost={"amount": cost, "currency": "USD"})
        return [stand_in.say("Hi."), spent, {"result": {"stopReason": "end_turn", "usage": usage}}]

    stand_in.play(turn(120, 0.25), turn(185, 1.0))
    with stand_in.session() as session:
        inside, beside = session.run("One.").usage, session.run("Two.").usage
    assert inside == Usage(input_tokens=40, output_tokens=20, cache_read_tokens=60, cost=0.25)
    assert beside == Usage(input_tokens=100, output_tokens=25, cache_read_tokens=60, cost=0.75)


def test_a_command_is_text_unless_interpreted(stand_in):
    stand_in.play([stand_in.say("Hello."), stand_in.done], [stand_in.done])
    with stand_in.session() as session:
        session.run("\ufeff /clear")
        assert session.run("/clear", interpret=True).status == "completed"
    assert [call["prompt"][0]["text"] for call in stand_in.params("session/prompt")] == [
        "\u200b\ufeff /clear",
        "/clear",
    ]
