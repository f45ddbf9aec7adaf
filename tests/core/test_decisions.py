"""Who decides a request, what it is told, and that nothing is allowed beyond what was meant."""

import os
from pathlib import Path

import pytest

import hagicode
from hagicode import Allow, Deny, Notice, PermissionRequest, RequestResolved
from hagicode.plugin import HostTool, PluginOption, guarded_name, hookimpl, mcp_origin

pytestmark = pytest.mark.anyio


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


class Judge:
    def __init__(self, verdict):
        self.verdict, self.told = verdict, []

    @hookimpl
    def decide_permission(self):
        return self.verdict

    @hookimpl
    def build_command(self, options):
        self.told.append((options.permissions, options.must_ask, options.ask_always))


def by_hand(request):
    return Deny(reason="by hand")


@pytest.mark.parametrize(
    ("asked_by", "permissions", "verdict", "expected"),
    [
        ("cli", "edits", None, ("allowed", "permissions", 'permissions="edits"')),
        ("cli", "ask", None, ("denied", "handler", "by hand")),
        ("cli", "ask", Allow(reason="a rule"), ("allowed", "plugin", "a rule")),
        ("user", "edits", None, ("denied", "handler", "by hand")),
        ("user", "edits", Allow(), ("denied", "handler", "by hand")),
        ("user", "allow", None, ("allowed", "permissions", 'permissions="allow"')),
        ("user", "allow", Deny(reason="a rule"), ("denied", "plugin", "a rule")),
        ("host", "ask", None, ("allowed", "cli", "")),
        ("host", "ask", "ask", ("denied", "handler", "by hand")),
        ("host", "allow", Deny(), ("denied", "plugin", "")),
    ],
)
async def test_what_decides(events, asked_by, permissions, verdict, expected):
    code = f"ask(kind='edit', paths=['a.py'], fields={{'asked_by': {asked_by!r}}})"
    got = await events(code, permissions=permissions, on_permission=by_hand, plugins=[judge := Judge(verdict)])
    assert [(resolved.outcome, resolved.decided_by, resolved.reason) for resolved in of(RequestResolved, got)] == [
        expected
    ]
    assert judge.told == [("ask", True, True)]


@pytest.mark.parametrize(
    ("options", "decider"),
    [
        ({}, "default"),
        ({"on_permission": lambda request: 1 / 0}, "default"),
        ({"on_permission": hagicode.defer, "answer_timeout": 0.01}, "timeout"),
    ],
)
async def test_a_refusal_that_nobody_chose_says_so(events, options, decider):
    assert [resolved.decided_by for resolved in of(RequestResolved, await events("ask()", **options))] == [decider]


async def test_an_old_answer_never_meets_a_new_request():
    """The stand-in calls every request r1: twice in a turn, in the next turn, and after the pool dropped it."""
    ids, answers = [], []
    async with hagicode.Pool() as pool:
        for model, code in [("a", "say(ask()); say(ask())"), ("a", "say(ask())"), ("b", "say(ask())")]:
            lease = pool.session("stand-in", key="chat", model=model, on_permission=hagicode.defer)
            async with lease as session, session.stream(code) as turn:
                async for event in turn:
                    if isinstance(event, PermissionRequest):
                        assert not any([await session.answer(old, True) for old in ids])
                        assert await session.answer(event.id, Deny("No."))
                        ids.append(event.id)
                    elif isinstance(event, RequestResolved):
                        assert event.id == ids[-1]
            answers.append(turn.result.text)
    assert answers == ["No.No.", "No.", "No."] and len(set(ids)) == 4


async def test_a_renamed_request_can_be_withdrawn(events):
    code = "send(type='question', id='q', multi=False); send(type='withdraw', id='q'); say('on')"
    got = await events(code, resume=(await hagicode.run("stand-in", "say(1)")).session_id, on_question=hagicode.defer)
    (request,), (resolved,) = of(hagicode.QuestionRequest, got), of(RequestResolved, got)
    assert request.id == resolved.id != "q" and (resolved.outcome, resolved.decided_by) == ("withdrawn", "cli")


async def test_an_older_providers_request_gets_the_one_shape(events, tmp_path):
    got = await events("ask(input={'command': 'ls'}); ask('r2', fields={'command': 'pwd', 'cwd': 'sub'})")
    shapes = [(request.command, request.cwd) for request in of(PermissionRequest, got)]
    assert shapes == [("ls", str(tmp_path)), ("pwd", str(tmp_path / "sub"))]


async def test_edits_leaves_out_what_runs_code_later(tmp_path):
    Path(".husky").symlink_to("tools/git-hooks")
    guarded = [
        *(".husky/pre-commit", ".vscode/tasks.json", ".envrc", "api/.envrc", ".VSCode/tasks.json", "a/../.envrc"),
        *(".codex/config.toml", ".claude/settings.json", "opencode.json", ".github/workflows/ci.yml"),
        *(".github/hooks/start.json", "tools/git-hooks/pre-push"),
    ]
    plain = ["vscode.py", "docs/envrc.md", ".github/CODEOWNERS", "tools/build.py", ".gitignore", ".env.example"]
    async with hagicode.open_session("stand-in", permissions="edits") as session:
        ran = [path for path in guarded + plain if await allows(session, f"kind='edit', paths=[{path!r}]")]
        assert ran == plain
        assert not await allows(session, f"kind='edit', paths=['a'], fields={{'cwd': {str(tmp_path.parent)!r}}}")
        assert guarded_name(session.provider, tmp_path, "tools/git-hooks/pre-push") == ".husky"


async def allows(session, arguments):
    return (await session.run(f"say(ask({arguments}))")).text == "True"


def test_only_a_host_tools_exact_name_is_taken_for_one():
    servers = {"docs": {"command": "x"}, "docs.v2": {"command": "x"}}
    options = hagicode.Options(mcp_servers=servers, tools=[HostTool("x_add", "", {}, print)])
    names = ["hagicode_x_add", "hagicode_x_remove", "docs_v2_find", "docs_find", "bash"]
    assert [mcp_origin(name, options, "{server}_") for name in names] == [
        *(("hagicode", "x_add"), (None, None), ("docs.v2", "find"), ("docs", "find"), (None, None))
    ]
    assert mcp_origin("hagicode_x_add", options, "{server}_", servers=["hagicode_x"]) == ("hagicode_x", "add")


class CanDistrust:
    @hookimpl
    def describe_options(self):
        return [PluginOption("switch", bool, "", grants=["trust_project"])]


async def test_a_checkouts_own_code_is_named_unless_the_caller_chose(events, tmp_path):
    async def warnings(**options):
        return [notice.message for notice in of(Notice, await events("say(1)", **options))]

    for folder in (".git", ".stand-in/plugins", "sub"):
        os.makedirs(folder)
    Path(".stand-in/settings").write_text('{"colour": "red"}')
    assert await warnings() == []
    Path(".stand-in/settings").write_text('\ufeff{"hooks": {}}\r\n', "utf-8")
    Path(".stand-in/plugins/a.js").touch()
    (warning,) = await warnings(cwd="sub")
    assert "../.stand-in/settings, ../.stand-in/plugins/a.js. It has no switch" in warning.replace("\\", "/")
    assert "trust_project=False" in (await warnings(plugins=[CanDistrust()], switch=True))[0]
    assert await warnings(plugins=[CanDistrust()], switch=True, trust_project=True) == []
    assert await warnings(env={"HOME": str(tmp_path)}) == []
