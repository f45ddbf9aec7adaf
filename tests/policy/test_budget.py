import pytest

from hagicode import Notice, PermissionRequest, TextDelta, ToolCall, ToolResult, Usage


def ask(id, **more):
    return PermissionRequest(id, more.pop("call", id), "shell", "execute", command="ls", **more)


def call(id, **more):
    return ToolCall(id, "shell", **more)


def whole(*ids):
    return [step for id in ids for step in (call(id), ask(id), ToolResult(id))]


def result_of(puppet, budget, *steps, **options):
    events = puppet.events(*steps, budget=budget, permissions="allow", **options)
    puppet.notices = [event.message for event in events if isinstance(event, Notice)]
    return events[-1].result


def is_over(result):
    return (result.status, result.stop_reason) == ("failed", "budget")


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_the_call_past_the_limit_does_not_run(puppet, limit):
    result = result_of(puppet, {"tool_calls": limit}, Usage(input_tokens=5), *whole("a", "b", "c"))
    assert is_over(result) and puppet.allowed == ["a", "b"][:limit]
    assert result.usage == Usage(input_tokens=5) and f"{limit} tool call" in result.error.message


ORDERS = {
    "announced, then asked": whole("a", "b"),
    "asked, then announced": [ask("a"), call("a"), ToolResult("a"), ask("b"), call("b"), ToolResult("b")],
    "asked twice": [call("a"), ask("1", call="a"), ask("2", call="a"), ToolResult("a"), *whole("b")],
    "no ids": [call("a"), ask("a", call=None), ToolResult("a"), ask("b", call=None), call("b"), ToolResult("b")],
    "one id for both": [call("a"), ToolResult("a"), call("a"), ToolResult("a")],
    "unasked": [call("a"), ToolResult("a"), call("b"), ToolResult("b")],
    "a subagent's": [call("a"), call("b", parent_id="a"), ask("b", parent_id="a"), ToolResult("b"), ToolResult("a")],
}


@pytest.mark.parametrize("steps", ORDERS.values(), ids=ORDERS)
def test_each_call_counts_once(puppet, steps):
    assert result_of(puppet, {"tool_calls": 2}, *steps).status == "completed"
    assert is_over(result_of(puppet, {"tool_calls": 1}, *steps)) and "b" not in puppet.allowed


def test_a_denied_call_counts(puppet):
    assert is_over(result_of(puppet, {"tool_calls": 1}, *whole("a", "b"), rules={"deny": ["run(ls)"]}))


@pytest.mark.parametrize("order", ["abc", "cab", "bca"])
def test_a_batch_runs_up_to_the_limit(puppet, order):
    steps = [*map(call, "abc"), *map(ask, order), *(ToolResult(id, "whole") for id in order), *whole("d")]
    events = puppet.events(*steps, budget={"tool_calls": 2}, rules={"allow": ["run(ls)"]})
    assert is_over(events[-1].result) and sorted(puppet.allowed) == ["a", "b"]
    assert {event.id for event in events if isinstance(event, ToolResult) and event.output == "whole"} >= {"a", "b"}


@pytest.mark.parametrize("between", [[TextDelta("Again.")], []], ids=["talking", "silent"])
def test_a_call_that_never_ends_does_not_keep_the_turn_going(puppet, between):
    steps = [step for number in range(100) for step in (*whole(str(number)), *between)]
    assert is_over(result_of(puppet, {"tool_calls": 1}, call("server"), *steps))
    assert puppet.allowed == [] and len(puppet.answers) <= (2 if between else 21)


def test_all_four_kinds_of_token_count_as_they_come(puppet):
    usage = Usage(input_tokens=1, output_tokens=2, cache_read_tokens=3, cache_write_tokens=4)
    steps = [usage, *whole("a"), usage, *whole("b")]
    assert result_of(puppet, {"tokens": 20}, *steps).status == "completed"
    result = result_of(puppet, {"tokens": 19}, *steps)
    assert is_over(result) and puppet.allowed == ["a"] and result.usage == usage + usage


def test_a_last_reply_that_crosses_the_limit_fails_the_turn_and_keeps_its_text(puppet):
    result = result_of(puppet, {"tokens": 10}, TextDelta("The answer."), Usage(output_tokens=11))
    assert is_over(result) and result.text == "The answer."


def test_cost(puppet):
    steps = [step for id in "abcd" for step in (Usage(input_tokens=1, cost=0.1), *whole(id))]
    result = result_of(puppet, {"cost": 0.3}, *steps)
    assert is_over(result) and puppet.allowed == ["a", "b", "c"] and "$0.4" in result.error.message


def test_a_cost_or_a_usage_that_never_comes_is_not_passed_over(puppet):
    result = result_of(puppet, {"cost": 1}, Usage(input_tokens=5), *whole("a"))
    assert is_over(result) and puppet.allowed == [] and "no cost" in result.error.message
    for budget, steps, words in [
        ({"cost": 1}, [Usage(input_tokens=5, cost=0), *whole("a", "b")], "$0"),
        ({"cost": 1}, [TextDelta("Hello."), Usage(input_tokens=5)], "no cost"),
        ({"tokens": 1}, whole("a"), "no usage"),
    ]:
        assert result_of(puppet, budget, *steps).status == "completed"
        assert [words in notice for notice in puppet.notices] == [True]


def test_a_budget_approves_nothing(puppet):
    puppet.events(*whole("a"), budget={"tool_calls": 5})
    assert list(puppet.answers) == ["a"] and puppet.allowed == []
