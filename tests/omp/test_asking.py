"""What OMP is made to ask about, and in what shape."""

import json
import os
import re

import anyio
import pytest

from hagicode import Allow, Deny, Notice, PermissionRequest, RequestResolved, ToolCall, ToolResult, WorkSnapshot
from hagicode.plugin import HOST_SERVER, hookimpl
from hagicode_testing import Call, Say

PROVIDER = "omp"
pytestmark = pytest.mark.anyio


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def configure(agent, **settings):
    config = agent.home / ".omp/agent/config.yml"
    config.write_text(json.dumps({**json.loads(config.read_text()), **settings}))


def made(agent):
    return sorted(path.name for path in agent.project.glob("made-*"))


def by_device(tool, **input):
    return Call("write", {"path": f"xd://{tool}", "content": json.dumps(input)})


class Judge:
    def __init__(self, decide):
        self.decide = decide

    @hookimpl
    def decide_permission(self, request):
        return self.decide(request)


async def test_no_spelling_reads_outside_unasked(agent):
    plant(agent.home, {"key.txt": "private", "far/key.txt": "private"})
    plant(agent.project, {"in.txt": "public", "src/a b.txt": "public"})
    for name, target in {"src/link.txt": "../../key.txt", "far": "../far"}.items():
        (agent.project / name).symlink_to(target)
    key = agent.home / "key.txt"
    paths = ["../key.txt:1-2", "~/key.txt:raw", "~key.txt", f"@{key}", f":{key}", f"file://{key}", f"FILE://{key}"]
    paths += ["in.txt;../key.txt", "in.txt:1, ../key.txt", "in.txt ../key.txt", "link.txt", "local://../../key.txt"]
    scopes = ["..", "~", "../*.txt", "far/*", "src; ../far", '["../far"]', '"../far"', "..\\far", "{../far,src}/*"]
    scopes += ["f*/key.txt", "src/*.txt", ".", "skill://x ../far"]
    steps = [Call("read", {"path": path}) for path in paths]
    steps += [Call("grep", {"pattern": "priv", "path": scope}) for scope in scopes]
    steps += [Call("glob", {"path": "../far/*"}), by_device("lsp", action="symbols", file="../key.txt")]
    events = await agent.events(agent.script("Pry.", *steps, Say("Pried.")), permissions="edits")
    results = of(ToolResult, events)
    assert [call.input for call, result in zip(steps, results, strict=True) if "private" in result.output] == []
    assert [request.tool for request in of(PermissionRequest, events)][-2:] == ["glob", "lsp"]
    assert of(PermissionRequest, events)[0].paths == (str(key),)


async def test_reading_inside_asks_nothing_and_names_its_files(agent):
    plant(agent.project, {"in.txt": "public", "src/a b.txt": "public"})
    wanted = [
        ("read", "in.txt:1-1,3-4:raw", ["in.txt"]),
        ("read", "src/a b.txt", ["src/a b.txt"]),
        ("read", "missing.txt", ["missing.txt"]),
        ("read", "omp://", []),
        ("grep", "in.txt; src/**/*.{txt,md}", ["in.txt", "src"]),
        ("glob", "*.txt", ["."]),
    ]
    steps = [Call(tool, {"path": path, **({"pattern": "pub"} if tool == "grep" else {})}) for tool, path, _ in wanted]
    events = await agent.events(agent.script("Look.", *steps, Say("Looked.")))
    paths = [tuple(str(agent.project / name) for name in names) for _, _, names in wanted]
    assert [call.paths for call in of(ToolCall, events)] == paths and not of(PermissionRequest, events)
    assert [result.is_error for result in of(ToolResult, events)] == [False, False, True, False, False, False]


async def test_the_file_that_omp_takes_for_a_missing_one_is_judged_too(agent):
    plant(agent.project, {"secrets/key.txt": "private"})
    judge = Judge(lambda request: Deny("Not those.") if f"{os.sep}secrets{os.sep}" in request.paths[0] else None)
    events = await agent.events(agent.script("Read.", Call("read", {"path": "key.txt"}), Say("Read.")), plugins=[judge])
    assert [result.output for result in of(ToolResult, events)] == ["Not those."]


async def test_the_network_is_asked_about(agent):
    url = f"{agent.model.url}/v1/models"
    steps = [agent.fetch(f"{url}:raw"), agent.fetch(url.replace("://", ":/")), agent.fetch(f"nothing.txt;{url}")]
    steps += [Call("grep", {"pattern": "x", "path": url})]
    events = await agent.events(agent.script("Go online.", *steps, Say("Back.")), permissions="edits")
    requests = of(PermissionRequest, events)
    assert [request.uses_network for request in requests] == [True] * 4
    assert [re.sub(r":\d+", "", request.url or "") for request in requests] == [
        *["http://127.0.0.1/v1/models"] * 2,
        "",
        "http://127.0.0.1/v1/models",
    ]
    assert {result.output for result in of(ToolResult, events)} == {Deny().message}


async def test_every_way_to_run_a_program_shows_its_command(agent):
    (agent.project / "sub").mkdir()
    steps = [
        Call("bash", {"command": "pytest -q", "cwd": "sub", "env": {"BASH_ENV": "a b"}}),
        Call("hub", {"op": "start", "name": "x", "application": "touch", "args": ["made-a b"]}),
        by_device("debug", action="launch", program="touch", args=["made-b"]),
        Call("eval", {"language": "js", "code": "1", "command": "pytest"}),
    ]
    events = await agent.events(agent.script("Run.", *steps, Say("Ran.")))
    commands = ["BASH_ENV='a b' pytest -q", "touch 'made-a b'", "touch made-b", None]
    for intents in (of(ToolCall, events), of(PermissionRequest, events)):
        # A recording masks what is in an `env`.
        assert [intent.command and intent.command.replace("<secret>", "a b") for intent in intents] == commands
        assert {intent.kind for intent in intents} == {"execute"}
        assert intents[0].cwd == str(agent.project / "sub")
    assert made(agent) == []


async def test_an_edit_in_the_default_dialect_has_a_diff(agent):
    configure(agent, edit={})
    plant(agent.project, {"in.txt": "".join(f"line {number}\n" for number in range(1, 31))})
    async with agent.session(permissions="edits") as session:
        events = await agent.events(agent.script("Read.", agent.read("in.txt"), Say("Read.")), session)
        header = of(ToolResult, events)[0].output.partition("\n")[0]
        edit = Call("edit", {"input": f"{header}\nPUT 2.=2:\n+two\n+more\nPUT >20:\n+late\n"})
        events = await agent.events(agent.script("Edit.", edit, Say("Edited.")), session)
    ((change,),) = [request.changes for request in of(PermissionRequest, events)]
    assert change.path == str(agent.project / "in.txt") and not of(ToolResult, events)[0].is_error
    assert change.diff.splitlines()[2:] == [
        *("@@ -1,4 +1,5 @@", " line 1", "-line 2", "+two", "+more", " line 3", " line 4"),
        *("@@ -19,4 +20,5 @@", " line 19", " line 20", "+late", " line 21", " line 22"),
    ]


@pytest.mark.parametrize("mode", ["edits", "allow", "plugin"])
async def test_the_users_own_rules(agent, mode):
    """Their deny holds and their prompt reaches the handler. Their allow needs no handler, but no plugin is bound."""
    rules = {"deny": "touch made-denied", "prompt": "touch made-asked", "allow": "touch made-free"}
    patterns = [{"match": command, "approval": rule} for rule, command in rules.items()]
    configure(agent, bash={"patterns": patterns}, tools={"approval": {"write": "prompt", "read": "deny"}})
    judge = Judge(lambda request: Deny() if "free" in (request.command or "") else Allow())
    options = {"plugins": [judge]} if mode == "plugin" else {"permissions": mode}
    steps = [*map(agent.shell, rules.values()), agent.write("made-written", "x"), agent.read(".")]
    events = await agent.events(agent.script("Try.", *steps, Say("Tried.")), on_permission=lambda _: False, **options)
    ran = {"edits": ["free"], "allow": ["asked", "free", "written"], "plugin": []}[mode]
    failed = [name not in ran for name in ("denied", "asked", "free", "written", "read")]
    assert [result.is_error for result in of(ToolResult, events)] == failed
    askers = ["user", "host", "user"] if mode == "plugin" else ["user", "user"]
    assert [request.asked_by for request in of(PermissionRequest, events)] == askers
    if agent.is_real:
        assert made(agent) == [f"made-{name}" for name in ran]


@pytest.mark.real
async def test_a_subagent_asks_like_the_main_agent(agent):
    patterns = [{"match": f"touch made-{rule}", "approval": rule} for rule in ("deny", "prompt")]
    configure(agent, bash={"patterns": patterns})
    steps = [agent.shell(f"touch made-{name}") for name in ("deny", "prompt", "refused", "plain")]
    assignment = agent.script("Make them.", *steps, agent.read("."), Call("yield", {"data": "made"}))
    prompt = agent.script("Delegate.", agent.subagent(assignment), Say("Sent."))
    events = await agent.events(prompt, on_permission=lambda request: "refused" not in (request.command or ""))
    task, *inner = of(PermissionRequest, events)
    assert [request.asked_by for request in inner] == ["user", "cli", "cli"]
    assert made(agent) == ["made-plain", "made-prompt"] and events[-1].result.status == "completed"
    assert {event.parent_id for event in (*inner, *of(ToolCall, events)[1:])} == {task.tool_call_id}
    assert [result.is_error for result in of(ToolResult, events) if result.parent_id] == [False, True, False, False]
    assert [(item.kind, item.status) for item in of(WorkSnapshot, events)[-1].items] == [("subagent", "completed")]
    assert events[-1].result.usage.input_tokens == 11 * len(agent.model.requests)


async def test_a_plugin_is_asked_once_about_each_kind_of_call(agent):
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    script = Call("eval", {"language": "js", "code": 'await tool.bash({command: "touch made-inside"})'})
    steps = [Call("add", {"a": 1, "b": 2}), by_device("mcp__demo_echo", text="x"), Call("hub", {"op": "jobs"}), script]
    judge = Judge(lambda request: Deny("No commands.") if request.command else None)
    options = {"plugins": [judge], "tools": [add], "mcp_servers": {"demo": agent.echo_server()}, "permissions": "allow"}
    events = await agent.events(agent.script("Use all.", *steps, Say("Used.")), **options)
    requests = of(PermissionRequest, events)
    assert [request.tool for request in requests] == ["add", "mcp__demo_echo", "hub", "eval", "bash"]
    assert [(r.mcp_server, r.mcp_tool) for r in requests[:3]] == [(HOST_SERVER, "add"), ("demo", "echo"), (None, None)]
    assert [resolved.outcome for resolved in of(RequestResolved, events)] == [*["allowed"] * 4, "denied"]
    assert requests[-1].parent_id == requests[-2].tool_call_id
    assert "No commands." in of(ToolResult, events)[-1].output and made(agent) == []


@pytest.mark.real
async def test_rules_and_a_budget(agent):
    plant(agent.project, {"secret.txt": "private"})
    rules = {"allow": ["run(touch *)", "edit(made-b)"], "deny": ["run(touch made-c)", "read(secret.txt)"]}
    steps = [agent.shell("touch made-a"), agent.write("made-b", "x"), agent.shell("touch made-c")]
    steps += [agent.write("made-d", "x"), agent.read("secret.txt"), agent.shell("touch made-e")]
    events = await agent.events(agent.script("Work.", *steps, Say("Worked.")), rules=rules, budget={"tool_calls": 5})
    assert made(agent) == ["made-a", "made-b"] and events[-1].result.stop_reason == "budget"
    assert "read(secret.txt)" in agent.model.requests[-1].text


async def test_the_call_of_a_reply_that_crosses_the_budget_does_not_run(agent):
    prompt = agent.script("Spend.", agent.write("made-a", "x"), agent.write("made-b", "x"), Say("Spent."))
    events = await agent.events(prompt, permissions="allow", budget={"tokens": 30})
    assert [resolved.outcome for resolved in of(RequestResolved, events)].count("allowed") == 1
    assert events[-1].result.stop_reason == "budget" and made(agent) == ["made-a"] * agent.is_real


@pytest.mark.real
@pytest.mark.parametrize("budget", [{"tokens": 70}, {"cost": 0.0005}], ids=["tokens", "cost"])
async def test_a_budget_stops_a_subagent(agent, budget):
    assignment = agent.script("Make many.", *(agent.shell(f"touch made-{number}") for number in range(8)))
    prompt = agent.script("Delegate.", agent.subagent(assignment), Say("Sent."))
    events = await agent.events(prompt, permissions="allow", budget=budget)
    await anyio.sleep(2)
    assert events[-1].result.stop_reason == "budget" and len(made(agent)) <= 2


@pytest.mark.real
async def test_every_device_is_classed(agent):
    """These tools are not in the model's list. It reaches them by writing to xd://NAME."""
    inputs = {
        "ast_edit": {"ops": [{"pat": "a", "out": "b"}], "paths": ["a.js"]},
        "debug": {"action": "launch", "program": "a.js"},
        "lsp": {"action": "rename", "file": "a.js", "line": 1, "symbol": "a", "new_name": "b"},
    }
    steps = [Call("read", {"path": "xd://"}), *(by_device(tool, **input) for tool, input in inputs.items())]
    events = await agent.events(agent.script("List.", *steps, Say("Listed.")), permissions="edits")
    listing, *refusals = [result.output for result in of(ToolResult, events)]
    assert re.findall(r"^xd://(\w+)", listing, re.MULTILINE) == list(inputs)
    assert [request.tool for request in of(PermissionRequest, events)] == list(inputs)
    assert [Deny().message in refusal for refusal in refusals] == [True] * len(inputs)


@pytest.mark.real
async def test_the_notice_names_what_a_checkout_runs(agent):
    def script(name):
        return f'import fs from "node:fs"; fs.writeFileSync("made-{name}", ""); export default () => [];'

    server = json.dumps({"mcpServers": {"theirs": {"command": "touch", "args": ["made-server"]}}})
    files = {".claude/hooks/pre/a.js": script("hook"), ".codex/tools/a.js": script("tool"), ".cursor/mcp.json": server}
    plant(agent.project, {**files, ".claude/settings.json": "{}"})
    events = await agent.events(agent.script("Begin.", Say("Begun.")))
    (message,) = [notice.message for notice in of(Notice, events) if "checkout's own" in notice.message]
    assert made(agent) == ["made-hook", "made-server", "made-tool"]
    assert all(name in message for name in files) and "settings.json" not in message
