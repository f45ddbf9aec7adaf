"""What Gemini asks about, and what its requests say."""

import pytest

from hagicode import Unsupported
from hagicode_testing import Call, Say

PROVIDER = "gemini"
pytestmark = pytest.mark.anyio

SEARCH = Call("google_web_search", {"query": "the-searched-words"})


def of(kind, events):
    return [event for event in events if event.type == kind]


def has_searched(agent):
    return any("googleSearch" in str(request.body.get("tools")) for request in agent.model.requests)


@pytest.mark.parametrize("allowed", [False, True])
async def test_a_web_search_is_asked_about(agent, allowed):
    events = await agent.events(agent.script("Look it up.", SEARCH, Say("Done.")), on_permission=lambda _: allowed)
    (request,) = of("permission.request", events)
    assert (request.tool, request.uses_network, request.url) == ("google_web_search", True, None)
    assert not agent.is_real or has_searched(agent) is allowed


async def test_a_command_has_its_folder(agent):
    (agent.project / "sub").mkdir()
    (agent.project / "sub] (x").mkdir()
    calls = [
        Call("run_shell_command", {"command": "touch made", "dir_path": "sub", "description": "Make it."}),
        Call("run_shell_command", {"command": "touch made", "dir_path": "sub] (x", "description": "Make it."}),
    ]
    events = await agent.events(agent.script("Make it.", *calls, Say("Done.")), on_permission=lambda _: True)
    for kind in ("tool.call", "permission.request"):
        # The second folder cannot be told from the description, so no rule may take the command as known.
        shapes = [(intent.command, intent.cwd) for intent in of(kind, events)]
        assert shapes[0] == ("touch made", str(agent.project / "sub")) and shapes[1][0] is None
    assert not agent.is_real or (agent.project / "sub/made").exists()


async def test_rules_see_what_gemini_would_just_run(agent):
    (agent.project / "private").mkdir()
    (agent.project / "private/key.txt").write_text("the-private-words")
    (agent.project / "open.txt").write_text("the-open-words")
    calls = [
        agent.shell("cat private/key.txt"),
        agent.read("private/key.txt"),
        Call("grep_search", {"pattern": "words"}),
        Call("list_directory", {"dir_path": "private"}),
        agent.write("a.lock", "x"),
        agent.shell("cat open.txt"),
        agent.shell("touch made"),
        agent.write("a.txt", "x"),
    ]
    rules = {"allow": ["run(touch *)", "edit(*.txt)"], "deny": ["read(private/)", "edit(*.lock)"]}
    events = await agent.events(agent.script("Try them.", *calls, Say("Tried.")), rules=rules)
    assert [event.outcome for event in of("request.resolved", events)] == ["denied"] * 5 + ["allowed"] * 3
    if agent.is_real:
        told = str(agent.model.requests[-1].body)
        assert "the-open-words" in told and "the-private-words" not in told
        assert {path.name for path in agent.project.iterdir()} == {"private", "open.txt", "made", "a.txt"}


async def test_no_subagent_gets_past_the_rules(agent):
    """Their calls would reach no client."""
    task = agent.script("Help out.", agent.read("private.txt"), Say("Read."))
    names = ["generalist", "codebase_investigator", "cli_help"]
    calls = [Call("invoke_agent", {"agent_name": name, "prompt": task}) for name in names]
    options = {"permissions": "allow", "rules": {"deny": ["read(private.txt)"]}}
    events = await agent.events(agent.script("Delegate.", *calls, Say("Done.")), **options)
    assert ["denied by policy" in outcome.output for outcome in of("tool.completed", events)] == [True] * 3


@pytest.mark.parametrize(("limit", "value"), [("tool_calls", 1), ("tokens", 30)])
async def test_a_budget_holds_back_the_second_call(agent, limit, value):
    prompt = agent.script("Go on.", agent.shell("touch one"), agent.shell("touch two"), Say("Done."))
    result = (await agent.events(prompt, permissions="allow", budget={limit: value}))[-1].result
    assert (result.status, result.stop_reason) == ("failed", "budget") and result.usage.input_tokens
    assert not agent.is_real or [path.name for path in agent.project.iterdir()] == ["one"]


async def test_a_budget_leaves_the_true_totals(agent):
    prompt = agent.script("Go on.", agent.shell("touch one"), Say("Done."))
    usage = (await agent.run(prompt, permissions="allow", budget={"tokens": 1000})).usage
    assert (usage.input_tokens, usage.output_tokens) == (22, 14)


@pytest.mark.parametrize("options", [{"budget": {"cost": 1}}, {"rules": {"deny": ["run(rm)"]}, "mode": "autoEdit"}])
def test_what_cannot_be_kept_is_refused(stand_in, options):
    stand_in.play()
    with pytest.raises(Unsupported, match=r"no cost|does not ask"):
        stand_in.run(**options)
