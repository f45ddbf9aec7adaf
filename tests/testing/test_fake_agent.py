import dataclasses
import sys
from pathlib import Path

import anyio
import pytest

import hagicode
from hagicode import Allow, Choice, Deny, PermissionRequest, Question, Usage
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Fail, FakeAgent, Say

ROOT = Path.cwd().anchor.replace("\\", "/")

pytestmark = pytest.mark.anyio


async def test_requests_go_through_the_real_policy_and_handlers(fake_agent):
    steps = [
        Call("Write", {"path": "a.py"}),
        Call("Bash", {"command": "git push"}),
        Question("Which?", options=(Choice("A"),)),
    ]
    fake_agent.script("Fix", *steps, Say("You chose {result}."))
    result = await hagicode.run("fake", "Fix the build", permissions="edits", on_question=lambda _: {"Which?": "A"})
    assert (result.text, fake_agent.prompts) == ("You chose A.", ["Fix the build"])
    assert fake_agent.answers == [Allow(), Deny(), {"Which?": ("A",)}]


async def test_failures_timeouts_and_missing_scripts(fake_agent):
    fake_agent.script("Refuse", Fail(401))
    fake_agent.script("Dawdle", Say("slow", delay=60))
    async with hagicode.open_session("fake", timeout=0.1) as session:
        for prompt, problem in [("Refuse", "auth"), ("Dawdle", "timeout"), ("Other", "no script for 'Other'")]:
            with pytest.raises(hagicode.TurnFailed, match=problem):
                await session.run(prompt)


async def test_host_tools_and_typed_results(fake_agent):
    @dataclasses.dataclass
    class Sum:
        total: int

    def add(a: int, b: int) -> Sum:
        return Sum(a + b)

    fake_agent.script("Add", Call("add", {"a": 1, "b": 2}), Say("{result}"))
    assert (await hagicode.run("fake", "Add", tools=[add], output=Sum)).output == Sum(3)


def install_provider(folder, monkeypatch, traits=""):
    source = "from hagicode.plugin import *\n@hookimpl\n"
    source += f"def describe_provider(): return Provider(name='mine', aliases=['my'], {traits})"
    (folder / "shadowed.py").write_text(source)
    (folder / "mine-1.dist-info").mkdir()
    (folder / "mine-1.dist-info/entry_points.txt").write_text("[hagicode.providers]\nmine = shadowed\nmy = shadowed")
    monkeypatch.syspath_prepend(folder)
    sys.modules.pop("shadowed", None)


def test_it_shadows_an_installed_provider_and_keeps_its_limits(tmp_path, monkeypatch):
    install_provider(tmp_path, monkeypatch)
    with (fake := FakeAgent()).installed(tmp_path / "site"):
        assert hagicode.sync.run("my", fake.script("Hi", Say("Hello."))).text == "Hello."
        with pytest.raises(hagicode.Unsupported):
            hagicode.sync.run("my", "Hi", model="other")
    assert "fake" not in [provider.name for provider in hagicode.providers()]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([Say("Whole.", first=Say("Who", cut="drop"))], ("completed", "end", "Whole.")),
        ([Say("Who", finish="length")], ("failed", "token_limit", "Who")),
        ([Say("Who", cut="drop")], ("failed", None, "Who")),
        ([Fail(400, too_long=True)], ("failed", "context_limit", "")),
        ([], ("completed", None, "")),
    ],
)
async def test_endings(fake_agent, steps, expected):
    async with hagicode.open_session("fake") as session, session.stream(fake_agent.script("Go", *steps)) as turn:
        result = [event async for event in turn][-1].result
    assert (result.status, result.stop_reason, result.text) == expected


@pytest.mark.parametrize(
    ("call", "kind", "fields"),
    [
        (Call("Read", {"file_path": "a.py"}), "read", {"paths": ("a.py",)}),
        (Call("read_file", {"absolute_path": "/a"}), "read", {"paths": ("/a",)}),
        (Call("Grep", {"pattern": "x", "path": "src"}), "search", {"paths": ("src",)}),
        (Call("WebFetch", {"url": "http://a.test"}), "other", {"url": "http://a.test", "uses_network": True}),
        (Call("WebSearch", {"query": "x"}), "search", {"uses_network": True, "paths": ()}),
        (Call("exec_command", {"cmd": "ls", "workdir": ROOT}), "execute", {"command": "ls", "cwd": ROOT}),
        (Call("shell", {"command": ["rm", "a b"]}), "execute", {"command": "rm 'a b'"}),
        (Call("apply_patch", {"input": "*** Update File: a\n*** Move to: b\n"}), "edit", {"paths": ("a", "b")}),
        (Call("mcp__files__remove", {"path": "a"}), "other", {"paths": ()}),
        (Call("save", {"path": "a"}), "edit", {"paths": ("a",)}),
    ],
    ids=lambda value: getattr(value, "tool", ""),
)
def test_a_call_has_its_true_shape(fake_agent, call, kind, fields):
    with hagicode.sync.open_session("fake") as session, session.stream(fake_agent.script("Go", call)) as turn:
        intents = [event for event in turn if isinstance(event, hagicode.ToolCall | PermissionRequest)]
    shapes = [(intent.kind, {name: getattr(intent, name) for name in fields}) for intent in intents]
    assert shapes == [(kind, fields)] * 2


async def test_edits_have_diffs_and_mcp_tools_their_server(fake_agent, tmp_path):
    (tmp_path / "a").write_text("one\ntwo\n")
    edit = Call("Edit", {"file_path": "a", "old_string": "two", "new_string": "2"})
    fake_agent.script("Go", edit, Call("Write", {"file_path": "b", "content": "new\n"}), Call("mcp__db__drop__all"))
    seen = []
    await hagicode.run("fake", "Go", cwd=tmp_path, on_permission=lambda request: seen.append(request) or True)
    assert [request.changes[0].diff.splitlines()[3:] for request in seen[:2]] == [[" one", "-two", "+2"], ["+new"]]
    assert (seen[2].mcp_server, seen[2].mcp_tool) == ("db", "drop__all")


@pytest.mark.parametrize(
    ("strict", "options", "inside"),
    [
        (False, {}, [Deny()]),
        (False, {"permissions": "edits"}, [Allow()]),
        (False, {"ask_always": True}, [Allow()]),
        (True, {}, []),
    ],
)
async def test_only_a_read_inside_the_folder_needs_no_leave(fake_agent, tmp_path, strict, options, inside):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    fake_agent.strict = strict
    fake_agent.script("Go", Call("Read", {"file_path": "a"}), Call("Read", {"file_path": "link/a"}))
    await hagicode.run("fake", "Go", cwd=tmp_path, **options)
    assert fake_agent.answers == [*inside, Deny()]
    assert [call.paths for call in fake_agent.ran] == ([] if inside == [Deny()] else [("a",)])


async def test_scripted_requests_wait_for_their_answers(fake_agent):
    async def permit(request):
        await anyio.sleep(0.02)
        return True

    question = hagicode.QuestionRequest("q", (Question("Which?"),))
    fake_agent.script("Go", PermissionRequest("p", None, "Bash"), question, Say("{result}"))
    result = await hagicode.run("fake", "Go", on_permission=permit, on_question=lambda _: {"Which?": "B"})
    assert (fake_agent.answers, result.text) == ([Allow(), {"Which?": ("B",)}], "B")


async def test_resume_is_strict_on_request(fake_agent):
    assert (await hagicode.run("fake", fake_agent.script("Hi"), resume="any")).session_id == "any"
    fake_agent.strict = True
    earlier = (await hagicode.run("fake", "Hi")).session_id
    assert (await hagicode.run("fake", "Hi", resume=earlier)).session_id == earlier
    with pytest.raises(hagicode.TurnFailed) as failure:
        await hagicode.run("fake", "Hi", resume="unknown")
    assert failure.value.result.error.kind == "session_not_found"


class NoSums:
    @hookimpl
    def decide_permission(self, request):
        return Deny("No sums.") if request.mcp_tool == "add" else None


async def test_a_plugin_sees_host_tools_and_a_test_the_callers_own_options(fake_agent):
    def add(a: int) -> int:
        raise AssertionError

    fake_agent.script("Add", Call("add", {"a": 1}), Say("{result}"))
    async with hagicode.open_session("fake", tools=[add], plugins=[NoSums()], permissions="allow") as session:
        assert [(await session.run("Add")).text for _ in range(2)] == ["No sums."] * 2
    assert [(options.permissions, options.tools) for options in fake_agent.sessions] == [("allow", (add,))]


async def test_only_scripted_usage_is_reported(fake_agent):
    fake_agent.script("Spend", Usage(output_tokens=5, cost=0.5), Call("Bash", tokens=100), Say("Hi", tokens=20))
    assert (await hagicode.run("fake", "Spend")).usage == Usage(input_tokens=120, output_tokens=5, cost=0.5)
    assert (await hagicode.run("fake", fake_agent.script("Chat", Call("Bash"), Say("Hi")))).usage == Usage()


@pytest.mark.parametrize(
    ("traits", "ran"),
    [("capabilities={'permissions'}, never_asks=['fetch']", ["WebFetch"]), ("", ["WebFetch", "Bash"])],
)
def test_a_stand_in_does_not_ask_where_its_cli_never_does(tmp_path, monkeypatch, traits, ran):
    install_provider(tmp_path, monkeypatch, traits)
    with (fake := FakeAgent()).installed(tmp_path / "site"):
        hagicode.sync.run("mine", fake.script("Go", Call("WebFetch", {"url": "http://a.test"}), Call("Bash")))
    assert [call.name for call in fake.ran] == ran
