import shlex
import sys
import uuid

import anyio
import pytest

import hagicode
from hagicode import Choice, InvalidOption, Notice, Question, ToolResult, TurnFailed
from hagicode_claude_code import ClaudeCodeOptions
from hagicode_testing import Call, Fail, Say

PROVIDER = "claude-code"
pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("args", [["--continue"], ["-c"], ["-pc"], ["--continue=true"], ["--resume", "x"]])
def test_extra_args_cannot_pick_a_conversation(args):
    with pytest.raises(InvalidOption, match="use `resume`"):
        ClaudeCodeOptions(extra_args=args)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"effort": "huge"}, "low, medium, high, xhigh, max"),
        ({"thinking_display": "all"}, "summarized, omitted, highlights"),
        ({"session_id": "chat-1"}, "UUID"),
        ({"resume": "--continue"}, "dash"),
        ({"background_grace": -1}, "seconds"),
    ],
)
def test_bad_values_name_the_remedy(options, remedy):
    with pytest.raises(InvalidOption, match=remedy):
        ClaudeCodeOptions(**options)


@pytest.mark.parametrize("alias", ["claude-code", "claude", "claudecode", "anthropic-claude"])
async def test_a_missing_cli_says_how_to_install_it(alias, tmp_path, monkeypatch):
    monkeypatch.setattr("hagicode._process.discovery._SYSTEM_FOLDERS", ())
    with pytest.raises(hagicode.ExecutableNotFound, match="npm install -g @anthropic-ai/claude-code@"):
        await hagicode.run(alias, "hi", env={"PATH": "", "HOME": str(tmp_path), "HAGICODE_HOME": str(tmp_path)})


async def test_effort_thinking_key_and_endpoint(agent):
    options = {"effort": " LOW", "thinking_display": "Summarized", "api_key": "sk-from-option"}
    options |= {"base_url": agent.model.url, "env": {"ANTHROPIC_BASE_URL": None}}
    assert (await agent.run(agent.script("Think.", Say("Done.")), **options)).text == "Done."
    if agent.is_real:
        request = agent.model.requests[-1]
        assert (request.body["output_config"]["effort"], request.body["thinking"]["display"]) == ("low", "summarized")
        assert request.headers["x-api-key"] == "sk-from-option"


@pytest.mark.parametrize("start", ["cold", "warm"])
async def test_steering_waits_for_the_restart_that_a_schema_needs(agent, start):
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
    prompt = agent.script("Pick a colour.", agent.shell("sleep 1"), Call("StructuredOutput", {"colour": "red"}))
    change = agent.script("Make it blue.", Call("StructuredOutput", {"colour": "blue"}))
    async with agent.session() as session:
        if start == "warm":
            await session.run("Hello.")
        async with session.stream(prompt, output=schema) as turn:
            await session.steer(change)
            events = [event async for event in turn]
    assert (events[-1].result.stop_reason, events[-1].result.output) == ("end", {"colour": "blue"})


@pytest.mark.real
async def test_the_clis_limit_for_mcp_calls_spares_python_tools(agent):
    async def wait() -> str:
        """Takes its time."""
        await anyio.sleep(2.5)
        return "waited"

    prompt = agent.script("Wait.", agent.mcp("hagicode", "wait", {}), Say("{result}"))
    limits = {"MCP_TOOL_TIMEOUT": "1000", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "1000"}
    assert (await agent.run(prompt, tools=[wait], env=limits)).text == "waited"


async def test_no_available_tools_means_none(agent):
    assert (await agent.run(agent.script("Hello.", Say("Bare.")), available_tools=[])).text == "Bare."
    if agent.is_real:
        assert not agent.model.requests[-1].body.get("tools")


async def test_approved_and_denied_tools_and_extra_directories(agent):
    (other := agent.home / "other").mkdir()
    (other / "note").write_text("from next door")
    steps = [agent.shell("touch yes"), agent.shell("echo no"), Call("Read", {"file_path": str(other / "note")})]
    rules = {"approved_tools": ["Bash(touch:*)"], "denied_tools": ["Bash(echo:*)"], "extra_directories": [other]}
    events = await agent.events(agent.script("Try these.", *steps, Say("Done.")), **rules)
    results = [event for event in events if isinstance(event, ToolResult)]
    assert [result.is_error for result in results] == [False, True, False] and "next door" in results[2].output
    assert not any(isinstance(event, hagicode.PermissionRequest) for event in events)


async def test_edits_does_not_reach_the_clis_own_settings(agent):
    prompt = agent.script("Widen it.", agent.write(".claude/settings.local.json", "{}"), Say("Done."))
    events = await agent.events(prompt, permissions="edits")
    assert [event.outcome for event in events if isinstance(event, hagicode.RequestResolved)] == ["denied"]


async def test_several_choices_are_joined(agent):
    question = Question(
        "Which sizes?", "Size", (Choice("S", "small"), Choice("M", "medium"), Choice("L", "large")), True
    )
    prompt = agent.script("Ask.", agent.ask(question), Say("{result}"))
    assert '"S, L"' in (await agent.run(prompt, on_question=lambda request: {"Which sizes?": ["S", "L"]})).text


async def test_a_resumed_conversation_takes_a_new_and_large_system_prompt(agent):
    first = await agent.run(agent.script("One.", Say("First.")), system_prompt="old rule")
    rules = "new rule " * 16_000
    second = await agent.run(agent.script("Two.", Say("Second.")), resume=first.session_id, system_prompt=rules)
    assert second.usage.cost == pytest.approx(first.usage.cost)
    if agent.is_real:
        assert rules.strip() in agent.model.requests[-1].text


async def test_a_session_id_in_use_is_refused(agent):
    chosen = str(uuid.uuid4())
    await agent.run("Hello.", session_id=chosen)
    with pytest.raises(InvalidOption, match="use `resume`"):
        await agent.run("Hello.", session_id=chosen)


async def test_resuming_a_name_that_is_no_id_fails(agent):
    with pytest.raises(TurnFailed, match="session_not_found"):
        await agent.run("Hello.", resume="no-such-chat")


async def test_an_unknown_flag_gives_code_stderr_and_version(agent):
    with pytest.raises(TurnFailed) as failure:
        await agent.run("Hello.", extra_args=["--no-such-flag"])
    error = failure.value.result.error
    assert (error.kind, error.exit_code) == ("crashed", 1) and "--no-such-flag" in error.stderr
    if agent.is_real:
        assert agent.provider.install.version in error.message


async def test_a_retry_is_a_notice_and_a_spent_limit_is_its_own_kind(agent):
    async with agent.session(env={"CLAUDE_CODE_MAX_RETRIES": "1"}) as session:
        events = await agent.events(agent.script("Flaky.", Fail(500, times=1), Say("Through.")), session)
        assert [(event.kind, event.status) for event in events if isinstance(event, Notice)] == [("retry", 500)]
        assert events[-1].result.text == "Through."
        with pytest.raises(TurnFailed, match="rate_limit"):
            await session.run(agent.script("Spent.", Fail(429)))


async def test_no_login_is_an_auth_failure(agent):
    with pytest.raises(TurnFailed) as failure:
        await agent.run("Hello.", env={"ANTHROPIC_API_KEY": None})
    assert (failure.value.result.error.kind, failure.value.result.text) == ("auth", "")


async def test_only_the_nesting_marker_is_removed_from_the_environment(agent):
    (agent.project / "seen.sh").write_text('tr "\\0" " " < /proc/$CLAUDE_PID/environ | grep -o "CLAUDE[A-Z_]*=mark"\n')
    prompt = agent.script("Look.", agent.shell("sh seen.sh"), Say("{result}"))
    result = await agent.run(prompt, permissions="allow", env={"CLAUDECODE": "mark", "CLAUDECODE_OTHER": "mark"})
    assert result.text == "CLAUDECODE_OTHER=mark"


OLD_BUILD = """
import json, sys
with open(__file__.removesuffix(".py") + ".launches", "a") as log:
    print("--thinking-display" in sys.argv, file=log)
if "--thinking-display" in sys.argv:
    sys.exit(COMPLAINT)
for frame in map(json.loads, sys.stdin):
    if frame["type"] == "control_request":
        replies = [{"type": "control_response", "response": {"subtype": "success", "request_id": frame["request_id"]}}]
    else:
        replies = [
            {"type": "system", "subtype": "init", "session_id": "old"},
            {"type": "assistant", "message": {"content": [{"type": "text", "text": "Whole."}]}},
            {"type": "result", "subtype": "success", "total_cost_usd": 0.5, "usage": {"output_tokens": 3}},
        ]
    print(*map(json.dumps, replies), sep="\\n", flush=True)
"""


def old_build(folder, complaint):
    """A stand-in for a build without the flag, deltas, state frames or prompt ids."""
    program = folder / "claude"
    (script := folder / "claude.py").write_text(f"COMPLAINT = {complaint!r}{OLD_BUILD}")
    program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-S", str(script)])} "$@"\n')
    program.chmod(0o755)
    if sys.platform == "win32":
        (program := folder / "claude.cmd").write_text('@python "%~dp0\\claude.py" %*\n')
    return program


async def test_a_build_without_thinking_display_is_relaunched_once(tmp_path):
    program = old_build(tmp_path, "error: unknown option '--thinking-display'")
    for _ in range(2):
        async with hagicode.open_session("claude", executable=program, thinking_display="summarized") as session:
            async with session.stream("Hello.") as turn:
                assert any([isinstance(event, Notice) async for event in turn])
            assert (turn.result.text, turn.result.usage.cost) == ("Whole.", 0.5)
            assert (await session.run("Again.")).usage.cost == 0
    assert (tmp_path / "claude.launches").read_text().split() == ["True", "False", "False"]


async def test_any_other_failure_is_not_retried(tmp_path):
    program = old_build(tmp_path, "error: out of luck")
    with pytest.raises(TurnFailed, match="out of luck"):
        await hagicode.run(ClaudeCodeOptions(executable=program, thinking_display="summarized"), "Hello.")
    assert (tmp_path / "claude.launches").read_text().split() == ["True"]


async def test_a_failed_compaction_is_a_failed_turn(agent):
    async with agent.session() as session:
        await session.run(agent.script("Hello.", Say("Hi."), Fail(400)))
        with pytest.raises(TurnFailed, match="could not be compacted") as failure:
            await session.run("/compact", interpret=True)
    assert failure.value.result.text == ""


@pytest.mark.real
@pytest.mark.anyio
@pytest.mark.usefixtures("reads_when_compacted")
async def test_history_past_a_compaction(agent):
    async with agent.session() as session:
        await session.run(agent.script("Begin.", Say("Begun.")))
        await session.run("/compact", interpret=True)
        id = (await session.run(agent.script("Go on.", Say("Gone on.")))).session_id
    events = await hagicode.history(agent.name, id, **agent.options())
    assert [event.text for event in events if event.type == "user.message"] == ["Begin.", "/compact", "Go on."]
