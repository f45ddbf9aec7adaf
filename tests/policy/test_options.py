import os
import re
import subprocess
import sys

import attrs
import pytest

import hagicode
from hagicode import Allow, InvalidOption, Notice, PermissionRequest, RequestResolved, ToolCall, ToolResult, Unsupported
from hagicode_policy import READ_ONLY, Budget, Rules


def run(command, id="a", **more):
    return PermissionRequest(id, id, "shell", "execute", command=command, **more)


@pytest.mark.parametrize(
    "rule",
    [
        *("", "pytest", "Bash(ls)", "run", "run(ls", "run()", "run(ls) x", "run(ls), run(pwd)", "run(a\nb)", 5, None),
        *("run(a && b)", "run(a > b)", "run('a)", "run(A=1 make)", "run(rm:*)", "run(rm $HOME)", f"run({'a' * 1000})"),
        *("edit(!a)", "edit(a/../b)", "edit([z-a])", "read($HOME/a)", "read(~root/a)", "read(/)"),
        *(["edit(a\\)"] if os.name == "posix" else []),
        *("fetch(domain:a.example)", "fetch(a@b)", "fetch(ftp://a)", "fetch(a/b?c)", "mcp(hub)", "read-only"),
    ],
)
def test_a_bad_rule_is_refused_with_its_position_and_an_example(rule):
    with pytest.raises(InvalidOption, match=r"deny\[1\].* Examples?: \w+\(.+\)"):
        Rules(deny=["run(ls)", rule])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rules": {"allow": "run(ls)"}}, "must be a list"),
        ({"rules": {"alow": []}}, "no key 'alow'. It takes: allow, ask, deny"),
        ({"rules": {"ask": ["x"]}}, "ask[0]"),
        ({"rules": {"otherwise": "allow"}}, '"ask", "deny" or None'),
        ({"rules": "readonly"}, '"read-only"'),
        ({"rules": ["run(ls)"]}, "`rules` must be"),
        ({"budget": 5}, "`budget` must be"),
        ({"budget": {"calls": 5}}, "It takes: tool_calls, tokens, cost"),
        *[({"budget": {"tokens": value}}, "`tokens`") for value in (0, -1, 1.5, "5", True)],
        *[({"budget": {"cost": value}}, "`cost`") for value in (0, float("nan"), float("inf"), "1")],
        ({"budget": {"tool_calls": -1}}, "`tool_calls`"),
    ],
)
def test_a_bad_option_is_refused_before_anything_starts(puppet, options, words):
    with pytest.raises(InvalidOption, match=re.escape(words)):
        puppet.events(**options)
    assert puppet.starts == 0


def test_the_values_are_plain_data(puppet):
    rules = READ_ONLY.plus(allow=[" Run( pytest * )\r\n"])
    assert Rules(**attrs.asdict(rules)) == rules != READ_ONLY and Budget(1, 2, 3.0) == Budget(1, tokens=2, cost=3)
    puppet.check(attrs.asdict(rules), allow=["pytest"], deny=["make"])


@pytest.mark.parametrize(
    ("declared", "options", "words"),
    [
        ({"capabilities": ()}, {"rules": "read-only"}, "`rules`"),
        ({"capabilities": ()}, {"budget": {"tool_calls": 1}}, "`budget`"),
        ({"capabilities": ["permissions", "usage"]}, {"budget": {"tokens": 1}}, "`tokens`"),
        ({"capabilities": ["permissions", "live_usage"]}, {"budget": {"cost": 1}}, "`cost`"),
        ({"never_asks": ["read"]}, {"rules": {"deny": ["run(rm *)", "read(.env)"]}}, "read(.env)"),
        ({"never_asks": ["fetch"]}, {"rules": "read-only"}, "fetches"),
        ({"never_asks": ["edit"]}, {"budget": {"tool_calls": 1}}, "edits"),
    ],
)
def test_what_a_provider_cannot_keep_is_unsupported(puppet, declared, options, words):
    puppet.declare(**declared)
    with pytest.raises(Unsupported, match=re.escape(words)):
        puppet.events(**options)
    assert puppet.starts == 0


def notices(events):
    return [event.message for event in events if isinstance(event, Notice)]


def test_the_notice_names_what_gets_past_these_rules(puppet):
    puppet.declare(unasked={"run": "`cat`", "fetch": "its web search"}, never_asks=["read"])
    assert notices(puppet.events(rules={"deny": ["edit(a)"]})) == []
    (notice,) = notices(puppet.events(rules={"deny": ["run(rm *)"]}))
    assert "`cat`" in notice and "search" not in notice
    for options in ({"rules": "read-only"}, {"budget": {"tool_calls": 1}}):
        (notice,) = notices(puppet.events(**options))
        assert "`cat`" in notice and "its web search" in notice and "all reads" in notice
    puppet.declare(unasked=None)
    assert "has not said" in notices(puppet.events(rules={"deny": ["edit(a)"]}))[0]


@pytest.mark.anyio
async def test_each_turn_has_its_own_budget_and_only_the_first_the_notice(puppet):
    puppet.declare(unasked={"run": "`cat`"})
    puppet.steps, counts = [ToolCall("a", "shell"), ToolResult("a")], []
    async with hagicode.open_session("puppet", **puppet.options(budget=Budget(tool_calls=1))) as session:
        for _ in range(3):
            async with session.stream("Go.") as turn:
                events = [event async for event in turn]
            assert events[-1].result.status == "completed"
            counts.append(len(notices(events)))
    assert counts == [1, 0, 0]


@pytest.mark.anyio
async def test_leases_of_one_process_have_their_own_rules_and_budget(puppet):
    puppet.steps, seen = [run("ls")], []
    allowing = {"allow": ["run(ls)"]}
    leases = [{"rules": allowing}, {"rules": {}}, {"rules": allowing, "budget": {"tool_calls": 0}}, {"rules": allowing}]
    async with hagicode.Pool() as pool:
        for options in leases:
            puppet.answers = {}
            async with pool.session("puppet", key="a", **puppet.options(**options)) as s, s.stream("Go.") as turn:
                status = [event async for event in turn][-1].result.status
            seen.append((status, bool(puppet.allowed)))
    assert seen == [("completed", True), ("completed", False), ("failed", False), ("completed", True)]
    assert puppet.starts == 1


def test_an_allow_rule_does_not_beat_the_users_own_ask(puppet):
    steps = [run("ls", "a", asked_by="user"), run("ls", "b")]
    events = puppet.events(*steps, rules={"allow": ["run(ls)"]}, on_permission=lambda request: False)
    assert [event.decided_by for event in events if isinstance(event, RequestResolved)] == ["handler", "plugin"]
    assert puppet.allowed == ["b"]


def test_without_a_handler_an_ask_rule_refuses_even_under_allow(puppet):
    puppet.events(run("ls", "a"), run("pwd", "b"), rules={"ask": ["run(ls)"]}, permissions="allow")
    assert puppet.allowed == ["b"]


def test_a_handlers_own_input_is_not_judged_and_it_cannot_rescue_a_denied_call(puppet):
    rewritten = Allow({"command": "rm y"})
    puppet.events(run("ls", "a"), run("rm x", "b"), rules={"deny": ["run(rm *)"]}, on_permission=lambda _: rewritten)
    assert puppet.answers["a"] == rewritten and puppet.allowed == ["a"]


BUDGET_ALONE = """
import pathlib, sys, hagicode
from hagicode_testing import FakeAgent, Say
with (agent := FakeAgent()).installed(pathlib.Path(sys.argv[1])):
    for options in ({"budget": {"tool_calls": 1}}, {"rules": "read-only"}):
        hagicode.sync.run("fake", agent.script("Go.", Say("Gone.")), **options)
        print("tree_sitter" in sys.modules)
"""


def test_a_budget_alone_does_not_load_the_parser(tmp_path):
    done = subprocess.run([sys.executable, "-c", BUDGET_ALONE, tmp_path], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True"]
