"""`rules=` and `budget=` on the real CLI, with plain calls and from the default model's scripts."""

import json

import pytest

from hagicode import Notice, RequestResolved, ToolResult
from hagicode_testing import Call, Code, Say

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.real, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

READS = {
    "rg --files": "src/a.py",
    "rg -n 'def main|nothing$' src": "2:def main",
    "sed -n '1,200p' src/a.py": "def main",
    "nl -ba src/a.py | sed -n '2,3p'": "2\tdef main",
    'pwd && ls -la "src"': "a.py",
    "cd src && cat a.py": "def main",
    "find . -maxdepth 2 -name '*.py' | head -20": "./src/a.py",
}


@pytest.fixture(params=["plain", "scripts"])
def calls(request, agent):
    """Turns tool calls into the steps of each kind of model."""
    if request.param == "plain":
        return lambda *calls: calls
    request.getfixturevalue("default_model")

    def source(call):
        command = call.input["cmd"]
        if command.startswith("apply_patch"):
            return f"tools.apply_patch({json.dumps(command[command.index('***') :].removesuffix('EOF'))})"
        return f"tools.exec_command({json.dumps(call.input)})"

    return lambda *calls: [Code(f"text(await {source(call)})") for call in calls]


@pytest.mark.parametrize("sandbox", [None, "read-only"])
async def test_the_read_only_preset_reads_and_does_nothing_else(agent, of, calls, sandbox):
    (agent.project / "src").mkdir()
    (agent.project / "src/a.py").write_text("import os\ndef main(): ...\n")
    (agent.home / "private").write_text("hidden-words")
    refused = [
        *map(agent.shell, ["touch made", "sed -i d src/a.py", "cat src/a.py > made", "cat ../private"]),
        Call("exec_command", {"cmd": "cat private", "workdir": ".."}),
        agent.write("made", "x"),
    ]
    prompt = agent.script("Review.", *calls(*map(agent.shell, READS), *refused), Say("Reviewed."))
    events = await agent.events(prompt, rules="read-only", permissions="allow", sandbox=sandbox)
    results = of(ToolResult, events)
    assert [result.is_error for result in results] == [False] * len(READS) + [True] * len(refused)
    assert [words for words, result in zip(READS.values(), results, strict=False) if words not in result.output] == []
    assert [path.name for path in agent.project.iterdir()] == ["src"] and (agent.project / "src/a.py").read_text()
    told = agent.model.requests[-1].text
    assert "No rule allows this" in told and "hidden-words" not in told


async def test_one_list_of_rules(agent, of, calls):
    rules = {"allow": ["run(touch *)", "edit(src/**)"], "ask": ["run(touch asked)"], "deny": ["run(rm *)"]}
    commands = ["touch kept", "touch asked", "touch both && rm kept"]
    steps = calls(*map(agent.shell, commands), agent.write("src/a", "x"), agent.write("b", "x"))
    events = await agent.events(agent.script("Work.", *steps, Say("Done.")), rules=rules, on_permission=lambda _: False)
    deciders = [resolved.decided_by for resolved in of(RequestResolved, events)]
    assert deciders == ["plugin", "handler", "plugin", "plugin", "handler"]
    assert {path.name for path in agent.project.rglob("*")} == {"kept", "src", "a"}
    assert "The rule run(rm *) denies this" in agent.model.requests[-1].text
    assert any("still runs these unasked" in notice.message for notice in of(Notice, events))


@pytest.mark.parametrize("budget", [{"tool_calls": 2}, {"tokens": 30}], ids=["calls", "tokens"])
async def test_a_budget_stops_the_turn(agent, calls, budget):
    prompt = agent.script("Work.", *calls(*(agent.shell(f"touch {name}") for name in "abcd")), Say("Done."))
    result = (await agent.events(prompt, budget=budget, permissions="allow"))[-1].result
    assert (result.status, result.stop_reason) == ("failed", "budget") and result.usage.output_tokens >= 14
    assert {path.name for path in agent.project.iterdir()} == {"a", "b"}


async def test_calls_side_by_side_in_a_script_keep_to_the_budget(agent, default_model):
    script = Code("await Promise.allSettled([1, 2, 3, 4, 5].map(n => tools.exec_command({cmd: `touch ${n}`})))")
    prompt = agent.script("Work.", script, Say("Done."))
    result = (await agent.events(prompt, budget={"tool_calls": 2}, permissions="allow"))[-1].result
    assert result.stop_reason == "budget" and len(list(agent.project.iterdir())) == 2
