import dataclasses

import pytest

import hagicode
from hagicode import Allow, Choice, Deny, Question
from hagicode_testing import Call, Fail, FakeAgent, Say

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


def test_it_shadows_an_installed_provider_and_keeps_its_limits(tmp_path, monkeypatch):
    source = "from hagicode.plugin import *\n@hookimpl\n"
    source += "def describe_provider(): return Provider(name='mine', aliases=['my'])"
    (tmp_path / "shadowed.py").write_text(source)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[hagicode.providers]\nmine = shadowed\nmy = shadowed")
    monkeypatch.syspath_prepend(tmp_path)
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
