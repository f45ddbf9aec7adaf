"""Permissions, questions, and requests that we do not serve."""

import pytest

import hagicode
from hagicode import Choice, Question
from hagicode_acp import Quirks

PROVIDER = "acp"


def asking(stand_in, *steps):
    stand_in.play([*steps, "wait", stand_in.say("Done."), stand_in.done])


def outcomes(events):
    return [event.outcome for event in events if event.type == "request.resolved"]


def form(properties, message="Tell me.", **schema):
    params = {"sessionId": "s", "mode": "form", "message": message}
    return {
        "id": 1,
        "method": "elicitation/create",
        "params": {**params, "requestedSchema": {"properties": properties, **schema}},
    }


@pytest.mark.parametrize(
    ("offered", "options", "chosen"),
    [
        (["allow_always", "reject_always", "allow_once", "reject_once"], {}, "reject_once"),
        (["allow_always", "allow_once"], {"permissions": "allow"}, "allow_once"),
        (["allow_always", "allow_once"], {}, None),
        (["allow_always", "reject_once"], {"on_permission": lambda request: True}, "reject_once"),
        (["allow_always", "reject_once"], {"permissions": "allow"}, "allow_always"),
    ],
)
def test_an_option_is_chosen_by_kind(stand_in, offered, options, chosen):
    asking(stand_in, stand_in.ask(offered))
    stand_in.run(**options)
    assert stand_in.answers == [stand_in.chose(chosen)]


def test_edits_covers_only_edits_whose_every_path_is_inside(stand_in):
    inside, outside = [{"path": "a.txt"}], [{"type": "diff", "path": "../b.txt"}]
    requests = [
        stand_in.ask(kind="edit", locations=inside),
        stand_in.ask(kind="edit", locations=inside, content=outside),
        stand_in.ask(kind="edit", locations=inside, rawInput={"path": "../b.txt"}),
        stand_in.ask(kind="edit"),
        stand_in.ask(kind="move", locations=inside),
        # Another call is open, but nothing says that this request is about it.
        stand_in.ask(toolCallId="gate", rawInput={"command": "make"}),
    ]
    call = stand_in.update("tool_call", toolCallId="c", title="Write", kind="edit", locations=inside)
    steps = [step for request in requests[:-1] for step in (request, "wait")]
    asking(stand_in, *steps, call, requests[-1])
    assert outcomes(stand_in.turn(permissions="edits")[0]) == ["allowed", *["denied"] * 5]


def test_a_request_names_its_mcp_server(stand_in):
    titles = ["mcp__docs__find", "mcp__docs__v2__find", "mcp__docs__find; make", "mcp__other__find"]
    stand_in.play([*(step for title in titles for step in (stand_in.ask(title=title), "wait")), stand_in.done])
    events, _ = stand_in.turn(mcp_servers={name: {"command": "serve"} for name in ("docs", "docs__v2")})
    assert [e.mcp_server for e in events if e.type == "permission.request"] == ["docs", "docs__v2", None, None]


def test_only_the_callers_own_tools_run_unasked(stand_in):
    def lookup(word: str) -> str:
        """Looks a word up."""
        return word

    asking(
        stand_in, stand_in.ask(title="mcp__hagicode__lookup"), "wait", stand_in.ask(title="mcp__hagicode__x__lookup")
    )
    assert outcomes(stand_in.turn(tools=[lookup])[0]) == ["allowed", "denied"]
    assert [server["name"] for server in stand_in.params("session/new")[0]["mcpServers"]] == ["hagicode"]


def test_every_request_gets_an_answer(stand_in):
    unknown = {"id": "x", "method": "fs/read_text_file", "params": {"path": "/etc/hostname"}}
    link = {"id": 3, "method": "elicitation/create", "params": {"mode": "url", "url": "http://127.0.0.1/"}}
    damaged = {"id": 4, "method": "session/request_permission", "params": None}
    early = [stand_in.ask(), "wait", {"result": {"sessionId": "s"}}]
    steps = [step for request in (unknown, link, damaged, stand_in.ask(session="child")) for step in (request, "wait")]
    stand_in.play([*steps, stand_in.say("Done."), stand_in.done], calls={"session/new": early})
    events, _ = stand_in.turn()
    refused, unserved = stand_in.chose("reject_once"), {"code": -32601, "message": "Method not found"}
    assert stand_in.answers == [refused, unserved, {"action": "decline"}, stand_in.chose(None), refused]
    assert [event.parent_id for event in events if event.type == "permission.request"] == [None, "child"]


def test_cancel_settles_open_requests(stand_in):
    requests = [stand_in.ask(), {**form({}), "id": 2}]
    stand_in.play([*requests, "wait", "wait", "wait", {"result": {"stopReason": "cancelled"}}])
    handlers = {"on_permission": hagicode.defer, "on_question": hagicode.defer}
    with stand_in.session(**handlers) as session, session.stream("Go.") as turn:
        next(event for event in turn if event.type == "question.request")
    assert turn.result.status == "cancelled" and stand_in.params("session/cancel") == [{"sessionId": "s"}]
    assert stand_in.answers == [stand_in.chose(None), {"action": "cancel"}]


def test_the_agent_withdraws_a_request(stand_in):
    asking(stand_in, stand_in.ask(), {"method": "$/cancel_request", "params": {"requestId": 1}})
    assert outcomes(stand_in.turn(on_permission=hagicode.defer)[0]) == ["withdrawn"]
    assert stand_in.answers == [stand_in.chose(None)]


def test_a_request_times_out_with_the_agents_patience(stand_in):
    class Impatient(Quirks):
        request_seconds = 0.6

    asking(stand_in, stand_in.ask())
    events, _ = stand_in.turn(on_permission=hagicode.defer, plugins=[stand_in.with_quirks(Impatient), stand_in])
    assert outcomes(events) == ["timed_out"] and stand_in.answers == [stand_in.chose(None)]


def test_a_turn_that_a_denial_ended_can_go_on(stand_in):
    class Halting(Quirks):
        def follow_up(self, ending, denials):
            return " ".join(denials)

    call = stand_in.update("tool_call", toolCallId="t", title="sh", kind="execute")
    halted = [call, stand_in.ask(), "wait", {"result": {"stopReason": "cancelled"}}]
    stand_in.play(halted, [stand_in.say("Then not."), stand_in.done])
    plugins = [stand_in.with_quirks(Halting), stand_in]
    events, result = stand_in.turn(on_permission=lambda request: hagicode.Deny("Not now."), plugins=plugins)
    assert [params["prompt"][0]["text"] for params in stand_in.params("session/prompt")] == ["Go.", "Not now."]
    assert [event.type for event in events[-2:]] == ["tool.completed", "text.delta"] and events[-2].is_error
    assert (result.status, result.text) == ("completed", "Then not.")


def test_several_ways_to_say_yes_are_a_question_that_allow_does_not_answer(stand_in):
    asking(stand_in, stand_in.ask({"Red": "allow_once", "Teal": "allow_once", "Skip": "reject_once"}, title="Which?"))
    assert outcomes(stand_in.turn(permissions="allow")[0]) == ["declined"]
    stand_in.run(on_question=lambda request: {"Which?": "Teal"})
    assert stand_in.answers == [stand_in.chose("Skip"), stand_in.chose("Teal")]


def test_a_form_is_asked_and_filled_by_type(stand_in):
    fields = {
        "size": {"type": "string", "title": "Size", "oneOf": [{"const": "s", "title": "Small"}]},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
        "count": {"type": "integer"},
        "sure": {"type": "boolean"},
        "note": {"type": "string", "description": "Anything else?"},
    }
    given = iter([["Small", ["a", "b"], "3", "no", "None."], ["Small", "a", "three"], ["Small"]])

    def answer(request):
        return dict(zip((question.text for question in request.questions), next(given), strict=False))

    request = form(fields, required=["count"])
    asking(stand_in, request, "wait", request, "wait", request)
    questions = stand_in.turn(on_question=answer)[0][0].questions
    assert questions[0] == Question("Tell me.\nSize", "Size", (Choice("Small"),)) and questions[1].multi_select
    content = {"size": "s", "tags": ["a", "b"], "count": 3, "sure": False, "note": "None."}
    assert stand_in.answers == [{"action": "accept", "content": content}, *[{"action": "decline"}] * 2]


@pytest.mark.parametrize(("answer", "action"), [("Yes", "accept"), ("No", "decline"), ("Perhaps", "decline")])
def test_a_form_without_fields_is_a_confirmation(stand_in, answer, action):
    asking(stand_in, form({}, "Go on?"))
    stand_in.run(on_question=lambda request: {"Go on?": answer})
    assert stand_in.answers[0]["action"] == action
