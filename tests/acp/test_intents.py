"""What a call wants to do, read from the protocol and from the usual inputs."""

import attrs
import pytest

import hagicode
from hagicode import FileChange
from hagicode_acp import Quirks

PROVIDER = "acp"


def intents(stand_in, fields, *steps, **options):
    """The call and its request, which repeats nothing but the id."""
    call = stand_in.update("tool_call", toolCallId="t", **{"title": "Tool", **fields})
    stand_in.play([call, *steps, stand_in.ask(), "wait", stand_in.done])
    call, request = [e for e in stand_in.turn(**options)[0] if e.type in ("tool.call", "permission.request")]
    return call, request


def test_a_command_has_its_folder(stand_in):
    for intent in intents(stand_in, {"kind": "execute", "rawInput": {"cmd": "make", "workdir": "sub"}}):
        assert (intent.command, intent.cwd) == ("make", str(stand_in.folder / "sub"))


@pytest.mark.parametrize(
    ("kind", "input", "expected"),
    [
        ("fetch", {"url": "http://a.test/"}, ("http://a.test/", True)),
        ("fetch", {"url": "http://a.test/", "urls": ["http://b.test/"]}, (None, True)),
        ("other", {"url": "http://a.test/"}, (None, False)),
    ],
)
def test_only_a_fetch_of_one_address_has_a_url(stand_in, kind, input, expected):
    for intent in intents(stand_in, {"kind": kind, "rawInput": input}):
        assert (intent.url, intent.uses_network) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"rawInput": {"path": "a.txt", "content": "1\nb\n1\n"}},
        {"rawInput": {"file_path": "a.txt", "old_string": "a", "new_string": "1", "replace_all": True}},
        {"rawInput": {"path": "a.txt", "edits": [{"oldText": "a", "newText": "1"}] * 2}},
        {"content": [{"type": "diff", "path": "a.txt", "oldText": "a\nb\na\n", "newText": "1\nb\n1\n"}]},
        {"content": [{"type": "diff", "path": "a.txt", "oldText": None, "newText": "1\nb\n1\n"}]},
    ],
)
def test_every_form_of_an_edit_gives_the_same_diff(stand_in, fields):
    (stand_in.folder / "a.txt").write_text("a\nb\na\n")
    diff = "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n-a\n+1\n b\n-a\n+1\n"
    for intent in intents(stand_in, {"kind": "edit", **fields}):
        assert (intent.paths, intent.changes) == (("a.txt",), (FileChange("a.txt", diff),))


def test_a_quirk_has_the_last_word_and_its_diff_is_not_made_for_each_update(stand_in):
    made = []

    def changes():
        made.append(FileChange("a.txt", "its own"))
        return made[-1:]

    class Mine(Quirks):
        def tool(self, tool):
            return attrs.evolve(tool, changes=changes, asked_by="user")

    fields = {"kind": "edit", "rawInput": {"path": "a.txt", "content": "x"}}
    updates = [stand_in.update("tool_call_update", toolCallId="t", status="in_progress")] * 3
    call, request = intents(
        stand_in, fields, *updates, permissions="edits", plugins=[stand_in.with_quirks(Mine), stand_in]
    )
    assert [*call.changes, *request.changes] == made and len(made) == 2
    assert request.asked_by == "user" and stand_in.answers == [stand_in.chose("reject_once")]


@pytest.mark.parametrize("title", ["mcp__my.docs__find", "mcp__my_docs__find"])
def test_an_mcp_tool_has_its_own_name(stand_in, title):
    _, request = intents(stand_in, {"title": title}, mcp_servers={"my.docs": {"command": "serve"}})
    assert (request.mcp_server, request.mcp_tool) == ("my.docs", "find")


@pytest.mark.parametrize("choose", [lambda mode: {"mode": mode}, lambda mode: {"config": {"how": mode}}])
def test_a_mode_does_not_silently_defeat_ask_always(stand_in, choose):
    class Mine(Quirks):
        modes, unasking_modes = ("ask",), ("yolo",)

    def notices(mode, **options):
        events, _ = stand_in.turn(plugins=[stand_in.with_quirks(Mine), stand_in], **choose(mode), **options)
        return [event.message for event in events if event.type == "notice"]

    values = [{"value": mode} for mode in ("ask", "plan", "yolo")]
    option = {"id": "how", "category": "mode", "currentValue": "ask", "options": values}
    stand_in.play(session={"configOptions": [option]}, calls={"session/set_config_option": [{"result": {}}]})
    assert notices("yolo") == notices("ask", ask_always=True) == []
    assert "'plan' the agent may not ask" in notices("plan", ask_always=True)[0]
    with pytest.raises(hagicode.Unsupported, match="'yolo' the agent does not ask"):
        notices("yolo", ask_always=True)


def test_what_the_user_forbids_is_refused_even_under_allow(stand_in):
    class Mine(Quirks):
        def permission_request(self, tool):
            return attrs.evolve(tool, is_forbidden=True)

    call = stand_in.update("tool_call", toolCallId="t", title="sh", kind="execute")
    ended = stand_in.update("tool_call_update", toolCallId="t", status="completed")
    stand_in.play([call, stand_in.ask(), "wait", ended, stand_in.done])
    events, _ = stand_in.turn(permissions="allow", plugins=[stand_in.with_quirks(Mine), stand_in])
    assert [event.type for event in events] == ["tool.call", "notice", "tool.completed"]
    assert "deny this call of sh" in events[1].message and events[2].is_error
    assert stand_in.answers == [stand_in.chose("reject_once")]


def test_rules_on_an_unknown_agent_hold_for_what_it_asks_and_warn_of_the_rest(stand_in):
    stand_in.play(
        [stand_in.ask(kind="execute", rawInput={"command": "rm a"}), "wait", stand_in.say("No."), stand_in.done]
    )
    with stand_in.session(permissions="allow", rules={"deny": ["run(rm)"]}) as session, session.stream("Go.") as turn:
        events = list(turn)
    assert stand_in.answers == [stand_in.chose("reject_once")]
    assert any("which calls it runs unasked" in event.message for event in events if event.type == "notice")
    with pytest.raises(hagicode.Unsupported, match="`tokens`"):
        stand_in.run(budget={"tokens": 100})
