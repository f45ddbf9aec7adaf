import asyncio
import threading
from pathlib import Path

import anyio
import attrs
import pytest

import hagicode
from hagicode import Allow, Deny, PermissionRequest, QuestionRequest, RequestResolved
from hagicode.plugin import hookimpl

pytestmark = pytest.mark.anyio

REFUSED = Deny().message


def outcome_and_text(events):
    (resolved,) = [event for event in events if isinstance(event, RequestResolved)]
    return resolved.outcome, events[-1].result.text


async def yes(request):
    return True


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        (None, ("denied", REFUSED)),
        (yes, ("allowed", "True")),
        (lambda request: yes(request), ("allowed", "True")),  # noqa: PLW0108
        (lambda request: Allow(), ("allowed", "True")),
        (lambda request: False, ("denied", REFUSED)),
        (lambda request: Deny("Not today."), ("denied", "Not today.")),
        (lambda request: "no", ("denied", REFUSED)),
        (lambda request: None, ("denied", REFUSED)),
        (lambda request: Allow({"other": "input"}), ("denied", REFUSED)),
    ],
)
async def test_only_a_clear_yes_allows(events, handler, expected):
    assert outcome_and_text(await events("say(ask())", on_permission=handler)) == expected


async def test_a_handler_that_raises_denies_neutrally_and_is_logged(events, caplog):
    def broken(request):
        raise RuntimeError("private detail")

    assert outcome_and_text(await events("say(ask())", on_permission=broken)) == ("denied", REFUSED)
    assert "private detail" in caplog.text


@pytest.mark.parametrize(
    ("multi", "answer", "expected"),
    [
        (False, {"Which?": "A"}, ("answered", "{'Which?': ['A']}")),
        (False, {"Which?": "my own"}, ("answered", "{'Which?': ['my own']}")),
        (True, {"Which?": ["A", "B"]}, ("answered", "{'Which?': ['A', 'B']}")),
        (False, {"Which?": ["A", "B"]}, ("declined", "None")),
        (False, {"Other?": "A"}, ("declined", "None")),
        (False, {}, ("declined", "None")),
        (False, None, ("declined", "None")),
    ],
)
async def test_questions(events, multi, answer, expected):
    assert outcome_and_text(await events(f"say(question(multi={multi}))", on_question=lambda _: answer)) == expected


async def test_no_handler_declines_a_question_even_when_everything_is_allowed(events):
    assert outcome_and_text(await events("say(question())", permissions="allow")) == ("declined", "None")


async def test_edits_allows_only_edits_that_stay_inside_the_folder(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "link").symlink_to(tmp_path)
    (project / ".stand-in").symlink_to("shared")
    (project / ".git").mkdir()
    (project / ".git/hooks").symlink_to("../scripts")
    allowed = [["a.py"], [str(project / "new/b.py")], [".github/ci.yml"]]
    refused = [
        [".stand-in/x"],
        ["shared/x"],
        ["scripts/pre-commit"],
        [],
        ["../a"],
        ["a", "/etc/a"],
        ["link/a"],
        [f"{project}-2/a"],
        [".git/hooks/x"],
        [".Stand-In/x"],
        ["~/a"],
        ["a\0"],
    ]
    async with hagicode.open_session("stand-in", cwd=project, permissions="edits") as session:
        for paths in allowed + refused:
            result = await session.run(f"say(ask(kind='edit', paths={paths!r}))")
            assert (result.text == "True") is (paths in allowed), paths
        assert (await session.run("say(ask(kind='execute', paths=['a.py']))")).text == REFUSED


@pytest.mark.parametrize("handler", [hagicode.defer, lambda request: hagicode.defer])
async def test_a_deferred_request_takes_one_answer_from_outside(handler):
    async with hagicode.open_session("stand-in", on_permission=handler) as session:
        async with session.stream("say(ask())") as turn:
            async for event in turn:
                if isinstance(event, PermissionRequest):
                    with pytest.raises(hagicode.InvalidOption, match="bool, Allow or Deny"):
                        await session.answer(event.id, "yes")
                    assert [await session.answer(event.id, answer) for answer in (True, False)] == [True, False]
        assert turn.result.text == "True" and not await session.answer("r1", True)


async def test_the_clocks_pause_and_reading_goes_on_while_a_person_thinks():
    release = threading.Event()
    options = {"on_question": lambda _: release.wait(20) and {"Which?": "B"}, "timeout": 0.6, "idle_timeout": 0.5}
    code = "threading.Timer(0.8, say, ['meanwhile']).start(); say(question())"
    async with hagicode.open_session("stand-in", **options) as session, session.stream(code) as turn:
        async for event in turn:
            if event == hagicode.TextDelta("meanwhile"):
                release.set()
    assert (turn.result.status, turn.result.text) == ("completed", "meanwhile{'Which?': ['B']}")


async def test_a_request_times_out_as_a_refusal(events):
    got = await events("say(ask())", on_permission=hagicode.defer, answer_timeout=0.05)
    assert outcome_and_text(got) == ("timed_out", REFUSED)


@pytest.mark.parametrize("by", ["caller", "cli", "death"])
async def test_a_withdrawn_request_cancels_its_handler(by):
    entered, cancelled = anyio.Event(), anyio.Event()

    async def wait(request):
        entered.set()
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    then = {"caller": "pause()", "cli": "send(type='withdraw', id='q')", "death": "os._exit(1)"}[by]
    code = f"send(type='question', id='q', multi=False); wait_for(steering); {then}"
    got = []
    async with hagicode.open_session("stand-in", on_question=wait) as session, session.stream(code) as turn:
        async for event in turn:
            got.append(event)
            if isinstance(event, QuestionRequest):
                await entered.wait()
                await (session.interrupt() if by == "caller" else session.steer("go"))
    assert outcome_and_text(got)[0] == "withdrawn" and cancelled.is_set()


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_handler_whose_future_is_cancelled_denies(events, anyio_backend):
    async def wait_for_the_dialog(request):
        (dialog := asyncio.Future()).cancel()
        return await dialog

    assert outcome_and_text(await events("say(ask())", on_permission=wait_for_the_dialog)) == ("denied", REFUSED)


class FromServer:
    """Has every permission request come from the MCP server `hagicode`."""

    @hookimpl(wrapper=True)
    def map_event(self):
        items = yield
        return [attrs.evolve(i, mcp_server="hagicode") if isinstance(i, PermissionRequest) else i for i in items]


async def test_a_server_that_only_has_our_name_is_not_approved(events):
    got = await events("say(ask())", plugins=[FromServer()])
    assert [event.mcp_server for event in got if isinstance(event, PermissionRequest)] == ["hagicode"]
    assert outcome_and_text(got) == ("denied", REFUSED)


@pytest.mark.parametrize("options", [{"permissions": "allow"}, {"on_permission": yes}], ids=["policy", "handler"])
async def test_a_request_that_comes_after_a_stop_is_refused(options):
    late = "send(type='permission', id='late', kind='execute', paths=[]); note('answer', answers.get())"
    code, got = f"say('x'); interrupted.wait(); {late}; pause()", []
    async with hagicode.open_session("stand-in", **options) as session, session.stream(code) as turn:
        async for event in turn:
            got.append(event)
            if event == hagicode.TextDelta("x"):
                await session.interrupt()
    assert Path("answer").read_text() == REFUSED and turn.result.status == "cancelled"
    assert not [event for event in got if isinstance(event, PermissionRequest)]
