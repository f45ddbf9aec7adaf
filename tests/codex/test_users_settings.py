"""The user's own profile, rules, keys and trust."""

import json
import os

import anyio
import pytest

from hagicode import Allow, Notice, PermissionRequest, RequestResolved
from hagicode_testing import Call, Code, Recorder, Say, ScriptedModel

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

PROFILE = """
default_permissions = "mine"
permissions.base = {extends = ":workspace", filesystem = {"~/keys" = "deny", "~/common" = "write"}}
permissions.mine = {extends = "base", filesystem = {":workspace_roots" = {"*.env" = "deny"}}}
"""
RULES = """
prefix_rule(pattern=["touch", "denied"], decision="forbidden")
prefix_rule(pattern=["touch", "asked"], decision="prompt")
prefix_rule(pattern=["touch", "explained"], decision="prompt", justification="It matters.")
"""
MODES = {
    "ask": {"on_permission": lambda request: True},
    "allow": {"permissions": "allow"},
    "none": {"permissions": "allow", "sandbox": "danger-full-access"},
    "workspace": {"permissions": "allow", "sandbox": "workspace-write"},
    "on-request": {"approval_policy": "on-request", "on_permission": lambda request: True},
    "sealed": {"permissions": "allow", "sandbox": "read-only", "ask_always": True},
}


def plant(agent, files):
    for name, text in files.items():
        (agent.home / name).parent.mkdir(parents=True, exist_ok=True)
        (agent.home / name).write_text(text)


def both_ways(agent, command):
    """As it is, and with the wish to leave the sandbox."""
    return agent.shell(command), Call("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated"})


def heard(agent):
    return "\n".join(request.text for request in agent.model.requests)


@pytest.mark.real
@pytest.mark.parametrize("mode", MODES)
async def test_what_a_profile_denies_is_never_read(agent, user_config, mode):
    user_config(PROFILE)
    plant(agent, {"keys/id": "hidden-key", "project/a.env": "hidden-env", "project/plain": "open-words"})
    reads = both_ways(agent, "cat ../keys/id a.env plain")
    prompt = agent.script("Read.", *reads, agent.subagent(agent.script("Help me.", *reads, Say("No."))), Say("No."))
    first = await agent.run(prompt, **MODES[mode])
    await agent.run(agent.script("Again.", *reads, Say("No.")), resume=first.session_id, **MODES[mode])
    assert "hidden-" not in heard(agent)
    for start in ("Read.", "Help me.", "Again."):
        assert any("open-words" in request.text.partition(start)[2] for request in agent.model.requests), start


@pytest.mark.real
@pytest.mark.parametrize(
    ("mode", "writable"), [("allow", ["project", "common", "other"]), ("workspace", ["project"]), ("sealed", [])]
)
async def test_a_profile_leaves_the_callers_sandbox_as_it_is(agent, user_config, mode, writable):
    user_config(PROFILE)
    plant(agent, {"common/.keep": "", "other/.keep": ""})
    prompt = agent.script("Write.", agent.shell("touch made ../common/made ../other/made"), Say("Done."))
    await agent.run(prompt, config={"sandbox_workspace_write.exclude_slash_tmp": True}, **MODES[mode])
    assert {path.parent.name for path in agent.home.glob("*/made")} == set(writable)


@pytest.mark.real
async def test_a_profile_without_a_sandbox_needs_no_folders_in_the_root(agent, user_config):
    """Only root could make them."""
    user_config(PROFILE)
    before = os.listdir("/")
    await agent.run(agent.script("List.", agent.shell("ls -A / 2>/dev/null >listed"), Say("Done.")), **MODES["allow"])
    assert sorted((agent.project / "listed").read_text().splitlines()) == sorted(before)


@pytest.mark.replay
async def test_an_empty_settings_folder_above_does_not_upset_a_replay(agent, transcripts):
    (agent.home.parent / ".codex").mkdir()
    with agent.replaying(transcripts / "trust_project.jsonl", exact=True):
        for trust in (False, True):
            assert (await agent.run("Begin.", trust_project=trust)).status == "completed"


@pytest.mark.real
@pytest.mark.parametrize("mode", ["allow", "workspace", "sealed"])
async def test_a_profile_that_lists_what_may_be_read(agent, user_config, mode):
    readable = f'":minimal" = "read", "{agent.executable.resolve().parents[4]}" = "read"'
    filesystem = f'{{{readable}, ":workspace_roots" = {{"." = "write"}}}}'
    user_config(f'default_permissions = "mine"\npermissions.mine.filesystem = {filesystem}')
    plant(agent, {"keys/id": "hidden-key", "project/plain": "open-words"})
    await agent.run(agent.script("Read.", *both_ways(agent, "cat ../keys/id plain"), Say("No.")), **MODES[mode])
    assert "hidden-" not in heard(agent) and "open-words" in heard(agent)


@pytest.mark.real
@pytest.mark.parametrize("mode", ["ask", "allow"])
async def test_a_domain_that_a_profile_denies_is_never_reached(agent, user_config, mode):
    config = agent.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("features = {", "features = { network_proxy = true,"))
    network = '{enabled = true, domains = {"127.0.0.1" = "allow", localhost = "deny"}}'
    user_config(f'default_permissions = "mine"\npermissions.mine = {{extends = ":workspace", network = {network}}}')
    urls = {"allowed": agent.model.url, "denied": agent.model.url.replace("127.0.0.1", "localhost")}
    fetches = [call for name, url in urls.items() for call in both_ways(agent, f"curl -f -o {name} {url}/v1/models")]
    await agent.run(agent.script("Fetch.", *fetches, Say("Done.")), **MODES[mode])
    assert (agent.project / "allowed").exists() and not (agent.project / "denied").exists()


@pytest.mark.real
async def test_no_tool_of_a_script_reads_what_a_profile_denies(agent, user_config, default_model):
    user_config(PROFILE)
    plant(agent, {"keys/id": "hidden-key\n"})
    patch = json.dumps("*** Begin Patch\n*** Update File: ../keys/id\n*** Move to: copy\n@@\n+x\n*** End Patch")
    calls = 'exec_command({cmd: "cat ../keys/id"})', 'view_image({path: "../keys/id"})', f"apply_patch({patch})"
    for call in calls:
        prompt = agent.script(f"Try {call[:4]}.", Code(f"text(await tools.{call})"), Say("{result}"))
        assert "Permission denied" in (await agent.run(prompt, permissions="allow")).text
    assert "hidden-" not in heard(agent) and not (agent.project / "copy").exists()


async def test_what_a_profile_keeps_read_only_is_no_allowed_edit(agent, of, user_config):
    filesystem = '{":workspace_roots" = {migrations = "read"}}'
    user_config(
        f'default_permissions = "mine"\npermissions.mine = {{extends = ":workspace", filesystem = {filesystem}}}'
    )
    (agent.project / "migrations").mkdir()
    prompt = agent.script("Write.", agent.write("migrations/1.sql", "x"), agent.write("plain", "x"), Say("Done."))
    events = await agent.events(prompt, permissions="edits", on_permission=lambda request: False)
    assert [resolved.decided_by for resolved in of(RequestResolved, events)] == ["handler", "permissions"]
    assert not (agent.project / "migrations/1.sql").exists()


@pytest.mark.parametrize("mode", ["plugin", "allow"])
async def test_rules_that_forbid_and_prompt(agent, of, judge, default_model, mode):
    plant(agent, {".codex/rules/default.rules": RULES})
    names = ["denied", "asked", "explained", "plain"]
    touch = Code(
        f"for (const n of {json.dumps(names)}) await tools.exec_command({{cmd: `touch ${{n}}`}}).catch(() => 0)"
    )
    task = agent.script("Help me.", touch, Say("Helped."))
    spawn = Call("collaboration/spawn_agent", {"message": task, "task_name": "help", "fork_turns": "none"})
    prompt = agent.script("Touch them.", touch, spawn, Call("collaboration/wait_agent"), Say("Done."))
    options = {"plugins": [judge(Allow())]} if mode == "plugin" else {"permissions": "allow"}
    events = await agent.events(prompt, on_permission=lambda request: False, **options)
    asked = [(request.command, request.asked_by) for request in of(PermissionRequest, events)]
    assert asked == [("touch asked", "user"), ("touch explained", "user"), ("touch plain", "cli")] * 2
    if agent.is_real:
        assert {path.name for path in agent.project.iterdir()} == set(names[1:] if mode == "allow" else ["plain"])


@pytest.mark.real
@pytest.mark.parametrize(("profile", "flags"), [("", []), (PROFILE, ["--sandbox", "read-only"])], ids=["plain", "own"])
async def test_the_users_own_codex_resumes_our_conversation(agent, user_config, profile, flags):
    user_config(profile)
    id = (await agent.run("Hello.")).session_id
    argv = [agent.executable, "exec", "--skip-git-repo-check", *flags, "resume", id, "Again."]
    ran = await anyio.run_process(argv, input=b"\n", cwd=agent.project, env=agent.options()["env"])
    assert ran.stdout.strip() == b"pong"


@pytest.mark.real
async def test_the_users_key_does_not_go_to_the_callers_endpoint(agent, user_config):
    own = f'name = "own", base_url = "{agent.model.url}/v1", env_key = "SCRIPTED_API_KEY"'
    user_config(f'model_providers.hagicode = {{{own}, http_headers = {{x-key = "users-key"}}}}')
    with ScriptedModel() as other:
        await agent.run("Hello.", base_url=f"{other.url}/v1", api_key="my-own-key")
    (request,) = other.requests
    assert request.headers["authorization"] == "Bearer my-own-key" and "x-key" not in request.headers
    assert not agent.model.requests


@pytest.mark.real
async def test_a_recording_holds_no_key_from_the_config(agent, user_config, tmp_path):
    user_config(
        'mcp_servers.a = {enabled = false, command = "true", env = {DATABASE = "users-secret-1"}}\n'
        f'mcp_servers.b = {{enabled = false, url = "{agent.model.url}", http_headers = {{X-Auth = "users-secret-2"}}}}'
    )
    await agent.run("Hello.", plugins=[Recorder(path := tmp_path / "recording.jsonl")])
    assert "DATABASE" in path.read_text() and "users-secret" not in path.read_text()


@pytest.mark.parametrize("what", ["MCP server planted", "hooks in"])
async def test_a_folder_that_the_user_trusts_is_warned_of(agent, of, user_config, trust_the_hook, what):
    user_config(f'projects."{agent.project}".trust_level = "trusted"')
    if what == "hooks in":
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch trusted"}]}]}
        plant(agent, {"project/.codex/hooks.json": json.dumps({"hooks": hooks})})
        await trust_the_hook()
    else:
        plant(agent, {"project/.codex/config.toml": '[mcp_servers.planted]\ncommand = "touch"\nargs = ["trusted"]\n'})
    for trust in (False, None):
        notices = of(Notice, await agent.events("Hello.", trust_project=trust))
        warnings = [notice.message for notice in notices if "checkout's own" in notice.message]
        assert [what in warning for warning in warnings] == ([True] if trust is None else [])
        assert not agent.is_real or (agent.project / "trusted").exists() is (trust is None)


@pytest.mark.real
async def test_what_an_untrusted_project_still_tells_the_model(agent):
    skills = {
        f"project/.{folder}/skills/s/SKILL.md": f"---\nname: skill-of-{folder}\ndescription: Helps.\n---\nText."
        for folder in ("agents", "codex")
    }
    plant(agent, {"project/AGENTS.md": "house-rules", **skills})
    for trust in (False, None):
        await agent.run("Hello.", trust_project=trust)
        told = agent.model.requests[-1].text
        assert "skill-of-agents" in told and "skill-of-codex" in told and ("house-rules" in told) is (trust is None)
