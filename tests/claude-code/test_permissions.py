import json
import subprocess

import pytest

import hagicode
from hagicode import Allow, Deny, PermissionRequest, RequestResolved, ToolCall, ToolResult, Unsupported
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Say

PROVIDER = "claude-code"
pytestmark = pytest.mark.anyio


class Judge:
    def __init__(self, verdict=lambda request: None):
        self.verdict, self.seen, self.spent = verdict, [], []

    @hookimpl
    def decide_permission(self, request, turn):
        self.seen.append(request)
        self.spent.append(turn.usage)
        return self.verdict(request)


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def failures(events):
    return [outcome.is_error for outcome in of(ToolResult, events)]


def plant(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def hook(event, **output):
    answer = json.dumps({"hookSpecificOutput": {"hookEventName": event, **output}})
    return {event: [{"hooks": [{"type": "command", "command": f"echo '{answer}'"}]}]}


def helper(prompt, kind="general-purpose", **more):
    return Call(
        "Agent", {"description": "d", "prompt": prompt, "subagent_type": kind, "run_in_background": False} | more
    )


async def test_the_folder_follows_the_shell(agent):
    (sub := agent.project / "sub").mkdir()
    steps = [agent.shell("cd sub"), agent.shell("touch made"), Call("Write", {"file_path": "note", "content": "x"})]
    events = await agent.events(agent.script("Go down.", *steps, Say("Done.")), on_permission=lambda request: True)
    for command, writing in (of(ToolCall, events)[1:], of(PermissionRequest, events)):
        assert (command.cwd, writing.paths) == (str(sub), (str(sub / "note"),))
    assert not agent.is_real or sorted(path.name for path in sub.iterdir()) == ["made", "note"]


async def test_what_no_plugin_minds_is_left_to_the_clis_own_checks(agent):
    plant(agent.home / ".claude/settings.json", {"permissions": {"allow": ["Bash(touch theirs)"]}})
    commands = ["ls", "touch theirs", "touch ours", "python3 -c pass", "cat ../.claude/settings.json"]
    prompt = agent.script("Run these.", *map(agent.shell, commands), Say("Done."))
    events = await agent.events(prompt, plugins=[judge := Judge()], approved_tools=["Bash(touch ours)"])
    assert failures(events) == [False, False, False, True, True]
    assert [request.command for request in judge.seen] == commands
    assert [request.command for request in of(PermissionRequest, events)] == commands[3:]


@pytest.mark.real
@pytest.mark.parametrize(
    "settings",
    [
        {"permissions": {"allow": ["Bash"], "defaultMode": "bypassPermissions"}},
        {"hooks": hook("PreToolUse", permissionDecision="allow")},
        {"hooks": hook("PermissionRequest", decision={"behavior": "allow"})},
        {"disableAllHooks": True},
    ],
    ids=["rule", "hook", "answering hook", "no hooks"],
)
async def test_nothing_of_the_users_gets_round_a_plugins_denial(agent, settings):
    plant(agent.home / ".claude/settings.json", settings)
    job = agent.script("Do the job.", agent.shell("touch made"), Say("Tried."))
    prompt = agent.script("Try.", helper(job), agent.shell("touch made"), Say("{result}"))
    judge = Judge(lambda request: Deny("Not by this rule.") if request.command else None)
    result = await agent.run(prompt, plugins=[judge], approved_tools=["Bash"])
    assert "Not by this rule." in result.text and not (agent.project / "made").exists()
    assert [request.parent_id is not None for request in judge.seen] == [False, True, False]


@pytest.mark.real
async def test_bare_mode_is_refused_where_plugins_decide(agent):
    plant(agent.home / ".claude/settings.json", {"env": {"CLAUDE_CODE_SIMPLE": "1"}})
    with pytest.raises(Unsupported, match="bare mode"):
        await agent.run("Hello.", plugins=[Judge()])


async def test_a_plugins_ask_is_one_request_and_a_rewrite_holds(agent):
    judge = Judge(lambda request: Allow({"command": "echo new"}) if request.command == "echo old" else "ask")
    prompt = agent.script("Try.", *map(agent.shell, ["ls", "touch made", "echo old"]), Say("{result}"))
    events = await agent.events(prompt, plugins=[judge], on_permission=lambda request: True)
    assert [resolved.decided_by for resolved in of(RequestResolved, events)] == ["handler", "handler", "plugin"]
    assert failures(events) == [False] * 3 and events[-1].result.text == "new"


async def test_an_interrupt_withdraws_a_held_call(agent):
    async with agent.session(plugins=[Judge(lambda request: "ask")], on_permission=hagicode.defer) as session:
        async with session.stream(agent.script("Wait.", agent.shell("touch made"), Say("Done."))) as turn:
            async for event in turn:
                if isinstance(event, PermissionRequest):
                    await session.interrupt()
        assert turn.result.status == "cancelled"
        assert (await session.run(agent.script("Next.", Say("Fine.")))).text == "Fine."
    assert not (agent.project / "made").exists()


@pytest.mark.real
@pytest.mark.parametrize("who", ["agent", "subagent"])
async def test_the_users_rules_for_commands_and_reads_beat_a_plugins_approval(agent, who):
    rules = {"ask": ["Bash(touch asked*)", "Read(**/asked)"], "deny": ["Bash(touch denied*)", "Read(**/denied)"]}
    plant(agent.home / ".claude/settings.json", {"permissions": rules})
    for name in ("asked", "denied"):
        plant(agent.project / name, "private")
    commands = ["touch asked1", "touch a; touch asked2", "ls | touch asked3", "touch denied1", "touch b; touch c"]
    prompt = agent.script("Try all.", *map(agent.shell, commands), agent.read("asked"), agent.read("denied"), Say("."))
    if who == "subagent":
        prompt = agent.script("Delegate.", helper(prompt), Say("Done."))
    events = await agent.events(prompt, plugins=[Judge(lambda request: Allow())], on_permission=lambda request: False)
    assert failures(events)[:7] == [True, True, True, True, False, True, True]
    assert [request.asked_by for request in of(PermissionRequest, events)] == ["user", "user", "user", "cli", "user"]
    assert sorted(path.name for path in agent.project.iterdir()) == ["asked", "b", "c", "denied"]


@pytest.mark.real
async def test_edits_leaves_what_the_users_hook_asks_about_to_the_handler(agent):
    plant(agent.home / ".claude/settings.json", {"hooks": hook("PreToolUse", permissionDecision="ask")})
    await agent.run(agent.script("Write.", agent.write("made", "x"), Say("Done.")), permissions="edits")
    assert not (agent.project / "made").exists()


@pytest.mark.real
async def test_tools_that_the_cli_would_just_run_are_asked_about(agent):
    for words in ("init -q", "-c user.name=a -c user.email=a@example.org commit -q --allow-empty -m first"):
        subprocess.run(["git", *words.split()], cwd=agent.project, env=agent.sandbox.env, check=True)
    plant(
        agent.project / ".claude/agents/loose.md", "---\nname: loose\ndescription: d\npermissionMode: acceptEdits\n---"
    )
    spelt = "".join(letter if letter.isalnum() else "-" for letter in str(agent.project))
    memory = agent.home / ".claude/projects" / spelt / "memory/note.md"
    job = agent.script("Do the job.", agent.write("made", "x"), Say("Tried."))
    calls = [
        Call("EnterWorktree", {"name": "w"}),
        Call("CronCreate", {"cron": "* * * * *", "prompt": "Again."}),
        Call("ScheduleWakeup", {"delaySeconds": 60, "reason": "r", "prompt": "Again.", "noop": False}),
        Call("SendMessage", {"to": "another-session", "message": "Hello.", "summary": "s"}),
        Call("Workflow", {"script": "export const meta = {name: 'a', description: 'b'}; return 1"}),
        Call("WebSearch", {"query": "anything"}),
        helper(job, isolation="worktree"),
        agent.write(memory, "x"),
    ]
    prompt = agent.script("Try all.", *calls, helper(job, "loose"), Say("Done."))
    events = await agent.events(prompt, on_permission=lambda request: False, env={"ENABLE_TOOL_SEARCH": "false"})
    assert [request.tool for request in of(PermissionRequest, events)] == [*(call.tool for call in calls), "Write"]
    assert not any(path.exists() for path in (memory, agent.project / "made", agent.project / ".claude/worktrees"))


async def test_usage_and_cost_come_before_each_call_and_add_up_alike(agent):
    job = agent.script("Do the job.", agent.shell("ls"), Say("Listed."))
    prompt = agent.script("Work.", agent.shell("pwd"), helper(job), agent.shell("ls -a"), Say("Done."))
    plain = await agent.run(prompt)
    async with agent.session(resume=plain.session_id, plugins=[judge := Judge()]) as session:
        totals = [(await session.run(prompt)).usage]
        spent = judge.spent[-1]
        await session.run("/clear", interpret=True)
        totals.append((await session.run(prompt)).usage)
    assert 4 * 11 <= spent.input_tokens < plain.usage.input_tokens and 0 < spent.cost < plain.usage.cost
    for total in totals:
        assert (total.input_tokens, total.output_tokens) == (plain.usage.input_tokens, plain.usage.output_tokens)
        assert total.cost == pytest.approx(plain.usage.cost)


@pytest.mark.real
@pytest.mark.parametrize("trust", [True, False])
async def test_which_instructions_are_loaded(agent, trust):
    plant(agent.home / ".claude/CLAUDE.md", "mark-of-the-user")
    files = ["CLAUDE.md", "CLAUDE.local.md", ".claude/rules/a.md", ".claude/skills/a/SKILL.md", ".claude/agents/b.md"]
    for number, name in enumerate(files):
        plant(agent.project / name, f"---\nname: n{number}\ndescription: mark-{number}\n---\nmark-{number}")
    await agent.run("Hello.", trust_project=trust)
    sent = json.dumps(agent.model.requests[-1].body)
    assert "mark-of-the-user" in sent
    assert [name for number, name in enumerate(files) if f"mark-{number}" in sent] == (files if trust else [])
    for name in files[:2]:  # It stands in for them.
        (agent.project / name).unlink()
    plant(agent.project / "AGENTS.md", "mark-for-all")
    await agent.run("Hello.", trust_project=trust)
    assert ("mark-for-all" in agent.model.requests[-1].text) is trust
