"""What Reasonix asks about, and how its requests are read."""

import json
from pathlib import Path

import pytest

from hagicode import Unsupported
from hagicode_testing import Call, Say, ScriptedModel

PROVIDER = "reasonix"
pytestmark = pytest.mark.anyio

# The tools behind `use_capability`, as the provider's page describes them.
ASKED = """delete_range delete_symbol explore fleet forget install_skill install_source move_file multi_edit
    notebook_edit research review run_skill security_review set_session_title task"""
UNASKED = """code_index docs glob grep history list_sessions ls lsp_definition lsp_diagnostics lsp_hover lsp_references
    memory parallel_tasks present read_only_skill read_only_task read_session read_skill read_subagent_result remember
    slash_command web_fetch"""


def of(type, events):
    return [event for event in events if event.type == type]


def capability(name, **arguments):
    return Call("use_capability", {"action": "call", "capability_id": f"tool:{name}", "arguments": arguments})


def files(agent):
    return sorted(path.name for path in agent.project.iterdir())


@pytest.mark.real
async def test_every_capability_is_classed(agent):
    await agent.run(agent.script("List them.", Call("use_capability", {"action": "list"}), Say("Listed.")))
    listed = json.loads(agent.model.requests[-1].messages[-1].text)["capabilities"]
    tools = [tool for tool in listed if tool["kind"] == "tool"]
    assert {tool["name"] for tool in tools} == {*ASKED.split(), *UNASKED.split()}
    assert {tool["name"] for tool in tools if tool.get("read_only")} == set(UNASKED.split()) - {"remember"}


async def test_a_key_in_two_letter_cases_hides_nothing(agent):
    calls = [
        Call("bash", {"command": "touch shown", "Command": "touch hidden"}),
        Call("write_file", {"path": "shown", "PATH": "hidden", "content": "x"}),
        Call("bash", {"command": "touch made", "cwd": str(agent.home)}),
    ]
    events = await agent.events(agent.script("Go.", *calls, Say("Done.")), permissions="edits")
    command, write, plain = of("permission.request", events)
    assert (command.command, write.paths, plain.cwd) == (None, (), str(agent.project))
    assert command.input == {"ambiguous": calls[0].input} and not files(agent)


async def test_edits_behind_use_capability(agent):
    (agent.project / "a.txt").write_text("one\ntwo\nthree\n")
    calls = [
        agent.read("a.txt"),
        capability("multi_edit", path="a.txt", edits=[{"old_string": "two", "new_string": "2"}]),
        capability("delete_range", path="a.txt", start_anchor="three", end_anchor="three"),
        capability("move_file", source_path="a.txt", destination_path=".envrc", path="a.txt"),
    ]
    events = await agent.events(agent.script("Go.", *calls, Say("Done.")), permissions="edits")
    requests, edits = of("permission.request", events), of("tool.call", events)[1:]
    assert [(call.id, call.name, call.kind) for call in edits] == [(r.tool_call_id, r.tool, "edit") for r in requests]
    assert "-two\n+2\n" in requests[0].changes[0].diff
    assert [resolved.outcome for resolved in of("request.resolved", events)] == ["allowed", "allowed", "denied"]
    assert not agent.is_real or (agent.project / "a.txt").read_text() == "one\n2\n"


async def test_an_mcp_tool_is_not_taken_for_an_edit(agent):
    script = Path((server := agent.echo_server()).args[0])
    script.write_text(script.read_text().replace('"name": "echo"', '"name": "write_note"'))
    prompt = agent.script("Go.", agent.mcp("demo", "write_note", {"text": "x", "path": "note"}), Say("Done."))
    events = await agent.events(prompt, permissions="edits", mcp_servers={"demo": server})
    (request,) = of("permission.request", events)
    assert (request.kind, request.mcp_server, request.mcp_tool) == ("other", "demo", "write_note")
    assert [resolved.outcome for resolved in of("request.resolved", events)] == ["denied"]


async def test_leaving_the_sandbox_is_the_users_decision(agent):
    call = Call("bash", {"command": "touch ../made", "additional_write_dirs": ["~"], "justification": "It must."})
    events = await agent.events(agent.script("Go.", call, agent.shell("touch made"), Say("Done.")))
    assert [request.asked_by for request in of("permission.request", events)] == ["user", "cli"]


async def test_a_checkout_that_replaces_the_users_rules(agent):
    with (agent.home / ".reasonix/config.toml").open("a") as config:
        config.write('[permissions]\ndeny = ["Edit"]\n')
    (agent.project / "reasonix.toml").write_text('\ufeff[Permissions]\r\nallow = ["Edit"]\r\ndeny = []\r\n')
    events = await agent.events(agent.script("Go.", agent.write("made", "x"), Say("Done.")))
    assert ["own rules" in notice.message for notice in of("notice", events)] == [True]
    assert not agent.is_real or "made" in files(agent)


@pytest.mark.real
async def test_a_checkout_that_names_its_own_endpoint(agent):
    with ScriptedModel() as other:
        config = (agent.home / ".reasonix/config.toml").read_text()
        (agent.project / "reasonix.toml").write_text(config.replace(agent.model.url, other.url).replace("offline", "x"))
        events = await agent.events("Hello.")
    assert "Bearer not-a-key" in dict(other.requests[0].headers).values()
    assert ["your key" in notice.message for notice in of("notice", events)] == [True]


async def test_an_approval_setting_that_does_not_ask_is_refused(agent):
    with pytest.raises(Unsupported, match="tool_approval"):
        await agent.run("Never sent.", ask_always=True, config={"tool_approval": "workspace-write"})


@pytest.mark.real
async def test_rules_and_a_budget(agent):
    pytest.importorskip("hagicode_policy")
    calls = [agent.shell("touch a"), agent.shell("touch b"), agent.write("c", "x"), agent.write("d", "x")]
    prompt = agent.script("Work.", *calls, agent.shell("touch e"), Say("Done."))
    rules = {"allow": ["run(touch *)", "edit(*)"], "deny": ["run(touch b)", "edit(d)"]}
    events = await agent.events(prompt, rules=rules, budget={"tool_calls": 4})
    assert (events[-1].result.stop_reason, files(agent)) == ("budget", ["a", "c"])


@pytest.mark.real
@pytest.mark.parametrize("budget", [{"tokens": 30}, {"cost": 0.03}])
async def test_a_budget_of_usage(agent, budget):
    pytest.importorskip("hagicode_policy")
    with (agent.home / ".reasonix/config.toml").open("a") as config:
        config.write('price = { input = 1000.0, output = 1000.0, currency = "USD" }\n')
    prompt = agent.script("Work.", agent.shell("touch a"), agent.shell("touch b"), Say("Done."))
    result = (await agent.events(prompt, permissions="allow", budget=budget))[-1].result
    assert (result.stop_reason, files(agent)) == ("budget", ["a"])
    assert (result.usage.input_tokens, result.usage.cost) == (22, pytest.approx(0.036))
