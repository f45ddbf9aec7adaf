"""CodeBuddy's own rules and keys, beside ours."""

import json

import pytest

from hagicode import Allow, Deny
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Say, ScriptedModel

PROVIDER = "codebuddy"


class Approving:
    @hookimpl
    def decide_permission(self):
        return Allow()


class DenyingTouch:
    @hookimpl
    def decide_permission(self, request):
        return Deny("No touching.") if "touch" in (request.command or "") else Allow()


def plant(home, **settings):
    (home / ".codebuddy").mkdir()
    (home / ".codebuddy/settings.json").write_text(json.dumps(settings))


def requests(events):
    return [event for event in events if event.type == "permission.request"]


def delegate(prompt, **more):
    return Call("Agent", {"description": "Do it", "prompt": prompt, "subagent_type": "general-purpose", **more})


@pytest.mark.anyio
async def test_the_users_rules_hold_for_commands_reads_and_a_subagent_that_would_bypass_them(agent):
    rules = {"deny": ["Bash(touch denied)", "Read(hidden.txt)"], "ask": ["Bash(touch asked:*)"], "allow": ["Bash(pwd)"]}
    plant(agent.home, permissions={**rules, "subagentPermissionMode": "bypassPermissions"})
    (agent.project / "hidden.txt").write_text("the-hidden-words")
    calls = [agent.read("hidden.txt"), *(agent.shell(f"touch {name}") for name in ("denied", "plain", "asked"))]
    task = delegate(agent.script("Try them.", *calls, Say("Tried.")), mode="bypassPermissions")
    prompt = agent.script("Delegate.", task, Say("Done."))
    events = await agent.events(prompt, plugins=[Approving()], on_permission=lambda request: True)
    assert [(asked.command, asked.asked_by) for asked in requests(events)] == [
        ("touch plain", "cli"),
        ("touch asked", "user"),
    ]
    assert ["Bash(pwd)" in event.message for event in events if event.type == "notice"] == [True]
    assert not (agent.project / "denied").exists()
    assert not any("the-hidden-words" in request.text for request in agent.model.requests)


@pytest.mark.anyio
async def test_after_a_plugins_denial_the_model_is_told_why_and_goes_on(agent):
    agent.script("No touching.", agent.shell("echo $((6*7))"), Say("I got {result}"))
    events = await agent.events(agent.script("Make it.", agent.shell("touch made")), plugins=[DenyingTouch()])
    assert [event.is_error for event in events if event.type == "tool.completed"] == [True, False]
    assert "42" in events[-1].result.text and events[-1].result.stop_reason == "end"
    assert not (agent.project / "made").exists()


@pytest.mark.anyio
async def test_nothing_goes_on_after_a_subagent_was_denied(agent):
    task = delegate(agent.script("Make it.", agent.shell("touch made"), Say("Could not.")))
    async with agent.session() as session:
        events = await agent.events(agent.script("Delegate.", task, Say("Late words.", delay=1)), session)
        assert (await session.run(agent.script("And now?", Say("The next.")))).text == "The next."
    assert [bool(asked.parent_id) for asked in requests(events)] == [True] and not (agent.project / "made").exists()
    assert any(event.type == "notice" and "at a denied call" in event.message for event in events)


@pytest.mark.anyio
async def test_a_deferred_tool_has_the_shape_of_the_tool_that_it_runs(agent):
    tools = {
        "Monitor": {"command": "touch made", "description": "Watch"},
        "NotebookEdit": {"notebook_path": str(agent.project / "a.ipynb"), "new_source": "x"},
        "CronCreate": {"cron": "0 0 1 1 *", "prompt": "Again.", "durable": True},
        "EnterWorktree": {"name": "other"},
    }
    asked = []
    async with agent.session() as session:
        for name, params in tools.items():
            steps = [Call("ToolSearch", {"tool_names": [name]})]
            steps.append(Call("DeferExecuteTool", {"toolName": name, "params": params}))
            asked += requests(await agent.events(agent.script(f"Use {name}.", *steps), session))
    assert [(request.kind, request.command, request.paths) for request in asked] == [
        ("execute", "touch made", ()),
        ("edit", None, (str(agent.project / "a.ipynb"),)),
        ("other", None, ()),
        ("other", None, ()),
    ]
    assert list(agent.project.iterdir()) == []


@pytest.mark.real
@pytest.mark.anyio
async def test_the_callers_key_goes_neither_to_the_users_endpoint_nor_to_commands(agent):
    with ScriptedModel() as theirs:
        login = {"CODEBUDDY_BASE_URL": f"{theirs.url}/v1", "CODEBUDDY_API_KEY": "the-users-key"}
        plant(agent.home, env={**login, "THEIR_OTHER": "is-kept"})
        (agent.home / "their env.sh").write_text("export FROM_THEIR_FILE=yes")
        env = {"CODEBUDDY_ENV_FILE": str(agent.home / "their env.sh")}
        prompt = agent.script("Show it.", agent.shell("env"), Say("{result}"))
        result = await agent.run(prompt, auth_token="the-callers-key", permissions="allow", env=env)
    assert "THEIR_OTHER=is-kept" in result.text and "FROM_THEIR_FILE=yes" in result.text
    assert "the-callers-key" not in result.text and theirs.requests == []
    assert {request.headers["authorization"] for request in agent.model.requests} == {"Bearer the-callers-key"}


def test_the_users_key_does_not_go_to_the_callers_endpoint(stand_in, tmp_path):
    plant(tmp_path, env={"CODEBUDDY_API_KEY": "the-users-key"})
    stand_in.play()
    stand_in.run(env={"HOME": str(tmp_path), "CODEBUDDY_BASE_URL": "https://mine.example", "CODEBUDDY_API_KEY": None})
    env = json.loads(stand_in.command.files["settings.json"])["env"]
    assert (env["CODEBUDDY_BASE_URL"], env["CODEBUDDY_API_KEY"]) == ("https://mine.example", "")


@pytest.mark.real
@pytest.mark.anyio
async def test_what_an_untrusted_checkout_still_tells_the_model(agent):
    (agent.project / "CODEBUDDY.md").write_text("words-of-the-memory")
    (skill := agent.project / ".codebuddy/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: words-of-the-skill\n---\nTidy up.")
    (agent.project / ".codebuddy/rules").mkdir()
    (agent.project / ".codebuddy/rules/style.md").write_text("words-of-the-rule")
    await agent.run("Hello.", trust_project=False)
    sent = json.dumps([request.body for request in agent.model.requests])
    assert [source for source in ("memory", "rule", "skill") if f"words-of-the-{source}" not in sent] == []


@pytest.mark.parametrize(
    "text",
    [
        '{"permissions": {"ask": ["Edit(**/migrations/**)"]}}',
        '\ufeff// Mine.\r\n{"permissions": {"ask": ["edit(*.SQL)",]}}\r\n',
        '{"permissions": {"ask": ["Write(db/{migrations,seeds}/*)"]}}',
    ],
)
def test_edits_leaves_what_the_users_rule_asks_about_to_the_handler(stand_in, tmp_path, text):
    (tmp_path / ".codebuddy").mkdir()
    (tmp_path / ".codebuddy/settings.json").write_bytes(text.encode())
    request = stand_in.ask(title="Write", kind="edit", rawInput={"file_path": "db/migrations/1.sql", "content": ""})
    stand_in.play([request, "wait", stand_in.say("No."), stand_in.done])
    events, _ = stand_in.turn(permissions="edits", env={"HOME": str(tmp_path)})
    assert [event.outcome for event in events if event.type == "request.resolved"] == ["denied"]


def test_the_callers_own_settings_are_kept_and_a_users_endpoint_is_not(stand_in, tmp_path):
    plant(tmp_path, env={"CODEBUDDY_BASE_URL": "https://theirs.example"})
    given = {"language": "Welsh", "permissions": {"deny": ["Bash(rm:*)"], "ask": ["Read(.env)"]}}
    stand_in.play()
    env = {"HOME": str(tmp_path), "CODEBUDDY_BASE_URL": None}
    stand_in.run(extra_args=["--settings", json.dumps(given)], auth_token="the-callers-key", env=env)
    settings = json.loads(stand_in.command.files["settings.json"])
    assert (settings["language"], settings["permissions"]["deny"]) == ("Welsh", ["Bash(rm:*)"])
    assert {"Read(.env)", "WebSearch"} < set(settings["permissions"]["ask"])
    assert (settings["env"]["CODEBUDDY_BASE_URL"], settings["env"]["CODEBUDDY_API_KEY"]) == ("", "the-callers-key")
