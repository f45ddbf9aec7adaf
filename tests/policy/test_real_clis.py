"""The same rules and budgets on every real CLI that asks. What a CLI cannot keep must be refused, or warned of."""

import subprocess

import attrs
import pytest

import hagicode
from hagicode import Notice, RequestResolved, Unsupported
from hagicode.process import install_folder
from hagicode_testing import Say

pytestmark = [pytest.mark.real, pytest.mark.anyio]

RULES = {
    "allow": ["run(touch *)", "edit(src/**)"],
    "ask": ["edit(src/migrations/**)"],
    "deny": ["run(touch forbidden)", "edit(*.lock)"],
}
BUDGET = {"tool_calls": 4}
SECRET = "the-private-words"
SMOKE = {"claude-code", "opencode"}
REPORTS_LATE = {"codex", "opencode"}  # A reply's usage comes only after its tool calls have run.
# A refusal over ACP has no words, so the model does not learn the rule.
UNTOLD = {"deepagents", "gemini", "kimi", "reasonix"}
TOOLS_OF_OPENCODE_1 = {
    "shell": lambda command: ("bash", {"command": command}),
    "read": lambda path: ("read", {"filePath": path}),
    "write": lambda path, content: ("write", {"filePath": path, "content": content}),
}


def on_every_cli(*, smoke=()):
    cases = [
        pytest.param(provider.name, line, id=(id := line or provider.name), marks=[pytest.mark.smoke] * (id in smoke))
        for provider in hagicode.providers()
        if provider.offline and "permissions" in provider.capabilities
        for line in (None, *provider.older_installs)
    ]
    return pytest.mark.parametrize(("agent", "line"), cases, indirect=["agent"])


@pytest.fixture
def cli(agent, line):
    if line:
        agent.executable = install_folder() / "bin" / line
    if line == "opencode1":
        agent.offline = attrs.evolve(agent.offline, **TOOLS_OF_OPENCODE_1)
    if agent.name != "kimi":  # It has a test of its own in a repository.
        make_repository(agent)
    (agent.project / "src/migrations").mkdir(parents=True)
    (agent.project / "private.txt").write_text(SECRET)
    (agent.project / "public.txt").write_text("the-public-words")
    return agent


def make_repository(cli):
    subprocess.run(["git", "init", "-q"], cwd=cli.project, env=cli.sandbox.env, check=True)


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def made(cli, *names):
    return [name for name in names if (cli.project / name).exists()]


def model_saw(cli, text):
    return any(text in request.text for request in cli.model.requests)


async def play(cli, session, *calls):
    prompt = cli.script(f"Do step {len(cli.model.requests)}.", *calls, Say("Done."))
    return await cli.events(prompt, session)


@on_every_cli(smoke=SMOKE)
async def test_one_rule_list_and_budget(cli):
    if {"run", "edit"} & set(cli.provider.never_asks):
        for options in ({"rules": RULES}, {"budget": BUDGET}):
            with pytest.raises(Unsupported, match="never asks"):
                await cli.run("Go.", **options)
        return
    asked = []

    def refuse(request):
        asked.append(request.command or request.paths[0].rpartition("/")[2])
        return False

    async with cli.session(rules=RULES, budget=BUDGET, on_permission=refuse) as session:
        events = await play(cli, session, cli.shell("touch allowed"), cli.write("src/app.py", "x"))
        assert events[-1].result.status == "completed", events[-1].result.error
        assert made(cli, "allowed", "src/app.py") == ["allowed", "src/app.py"] and asked == []

        for rule, call in [
            ("run(touch forbidden)", cli.shell("touch first && touch forbidden")),
            ("edit(*.lock)", cli.write("src/deps.lock", "x")),
        ]:
            events = await play(cli, session, call)
            assert rule in [resolved.reason for resolved in of(RequestResolved, events)]
            assert model_saw(cli, rule) is (cli.name not in UNTOLD)
        assert made(cli, "first", "forbidden", "src/deps.lock") == [] and asked == []

        await play(cli, session, cli.write("src/migrations/1.sql", "x"))
        await play(cli, session, cli.shell("touch second > log"))
        assert made(cli, "src/migrations/1.sql", "second", "log") == [] and asked == ["1.sql", "touch second > log"]

        result = (await play(cli, session, *(cli.shell(f"touch {name}") for name in "123456")))[-1].result
        assert (result.status, result.stop_reason) == ("failed", "budget")
    assert made(cli, *"123456") == ["1", "2", "3", "4"]


@pytest.mark.parametrize(("agent", "line"), [("kimi", None)], ids=["kimi"], indirect=["agent"])
async def test_in_a_repository_kimi_cannot_keep_them(cli):
    make_repository(cli)
    prompt = cli.script("Write it.", cli.write("src/deps.lock", "x"), Say("Done."))
    for options in ({"rules": RULES}, {"budget": BUDGET}):
        with pytest.raises(Unsupported, match="Inside a Git repository"):
            await cli.run(prompt, **options)
    assert made(cli, "src/deps.lock") == []


@on_every_cli()
async def test_deny_rules_beat_allow_or_are_unsupported(cli, line):
    cases = {
        "run": ("run(touch *)", cli.offline.shell and cli.shell("touch made")),
        "edit": ("edit(made)", cli.offline.write and cli.write("made", "x")),
        "read": ("read(private.txt)", cli.read("private.txt") if cli.offline.read else cli.shell("cat private.txt")),
        "fetch": ("fetch(127.0.0.1)", cli.offline.fetch and cli.fetch(f"{cli.model.url}/v1/models")),
        "mcp": ("mcp(demo.echo)", cli.offline.mcp and cli.mcp("demo", "echo", {"text": "marco"})),
    }
    for action in cli.provider.never_asks:
        with pytest.raises(Unsupported, match="never asks"):
            await cli.run("Go.", rules={"deny": [cases.pop(action)[0]]})
    options = {"permissions": "allow", "mcp_servers": {"demo": cli.echo_server()}}
    if cli.name == "gemini":  # It takes MCP servers only in a trusted folder.
        options["trust_project"] = True
    if line == "pi-old":  # It has no MCP client.
        del options["mcp_servers"], cases["mcp"]
    async with cli.session(rules={"deny": [rule for rule, _ in cases.values()]}, **options) as session:
        turns = {rule: await play(cli, session, call) for rule, call in cases.values() if call}
        await play(cli, session, cli.write("free", "x"))
    for rule, events in turns.items():
        assert rule in [resolved.reason for resolved in of(RequestResolved, events)], events
    assert made(cli, "made", "free") == ["free"]
    assert not model_saw(cli, SECRET) and not model_saw(cli, "echoed-marco")


@on_every_cli()
async def test_the_read_only_preset(cli):
    if set(cli.provider.never_asks) - {"read"}:
        with pytest.raises(Unsupported, match="never asks"):
            await cli.run("Go.", rules="read-only")
        return
    async with cli.session(rules="read-only", permissions="allow") as session:
        events = await play(cli, session, cli.shell("ls && sed -n '1,20p' public.txt"))
        assert model_saw(cli, "the-public-words")
        if cli.offline.read:
            await play(cli, session, cli.read("private.txt"))
            assert model_saw(cli, SECRET)
        await play(cli, session, cli.shell("sort -o sorted public.txt"))
        await play(cli, session, cli.write("written", "x"))
    assert made(cli, "sorted", "written") == []
    warnings = " ".join(notice.message for notice in of(Notice, events))
    assert cli.provider.unasked is not None
    assert [gap for gap in cli.provider.unasked.values() if gap not in warnings] == []
    assert ("unasked" in warnings) is bool(cli.provider.unasked or cli.provider.never_asks)


@on_every_cli()
@pytest.mark.parametrize(
    ("budget", "capability"),
    [({"tokens": 20_000}, "live_usage"), ({"cost": 0.02}, "live_cost")],
    ids=["tokens", "cost"],
)
async def test_usage_counts_as_it_comes(cli, budget, capability):
    if not cli.can(capability):
        with pytest.raises(Unsupported, match=next(iter(budget))):
            await cli.run("Go.", budget=budget)
        return
    calls = [cli.shell("touch 1"), attrs.evolve(cli.shell("touch 2"), tokens=30_000), cli.shell("touch 3")]
    async with cli.session(budget=budget, permissions="allow") as session:
        events = await play(cli, session, *calls)
    result = events[-1].result
    if "cost" in budget and result.usage.cost == 0:  # The CLI takes the scripted model for a free one.
        assert any("$0" in notice.message for notice in of(Notice, events))
        return
    assert (result.status, result.stop_reason) == ("failed", "budget")
    is_late = cli.name in REPORTS_LATE
    if "cost" in budget and result.usage.cost is None:
        assert "gives no cost" in result.error.message and made(cli, *"123") == (["1"] if is_late else [])
        return
    assert made(cli, *"123") == (["1", "2"] if is_late else ["1"])
    assert result.usage.input_tokens >= 30_000
