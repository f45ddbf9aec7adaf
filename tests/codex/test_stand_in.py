"""Frames that the scripted model cannot draw from Codex. They follow its published schema, and come from a stand-in."""

import json
import sys

import attrs
import pytest

import hagicode
from hagicode import Notice, PermissionRequest, ThoughtDelta, ToolCall, Unrecognized, Usage
from hagicode.plugin import hookimpl

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

# Sends the given frames in a turn, then says the answers that it got to the requests among them.
STAND_IN = """
import json, sys
frames, ending = json.loads(sys.argv[1])
def say(method, params, **more):
    print(json.dumps({"method": method, "params": {"threadId": "t", "turnId": "u", **params}, **more}), flush=True)
for line in sys.stdin:
    call = json.loads(line)
    if "id" in call:
        print(json.dumps({"id": call["id"], "result": {"thread": {"id": "t"}, "turn": {"id": "u"}}}), flush=True)
    if call["method"] == "turn/start":
        answers = []
        for frame in frames:
            say(**frame)
            if "id" in frame:
                answers.append(json.loads(sys.stdin.readline()))
        say("item/completed", {"item": {"type": "agentMessage", "id": "m", "text": json.dumps(answers)}})
        say("turn/completed", {"turn": {"id": "u", **ending}})
"""


async def play(*frames, ending=None, **options):
    class StandIn:
        @hookimpl(wrapper=True)
        def build_command(self):
            script = json.dumps([frames, ending or {"status": "completed"}])
            return attrs.evolve((yield), args=["-I", "-S", "-c", STAND_IN, script])

    session = hagicode.open_session("codex", executable=sys.executable, plugins=[StandIn()], **options)
    async with session as opened, opened.stream("Go.") as turn:
        return [event async for event in turn]


def answers(events):
    return json.loads(events[-1].result.text)


async def test_an_unknown_request_is_answered(of):
    events = await play({"id": 1, "method": "something/new", "params": {}})
    assert answers(events)[0]["error"]["code"] == -32601 and len(of(Unrecognized, events)) == 1


async def test_a_form_from_an_mcp_server_is_declined_even_under_allow(of):
    form = {"serverName": "demo", "mode": "form", "message": "Your name?"}
    events = await play({"id": 0, "method": "mcpServer/elicitation/request", "params": form}, permissions="allow")
    assert answers(events) == [{"id": 0, "result": {"action": "decline"}}]
    assert "Your name?" in of(Notice, events)[0].message


@pytest.mark.parametrize("allowed", [True, False])
async def test_a_request_to_widen_the_sandbox(allowed):
    wanted = {"network": {"enabled": True}}
    request = {"id": 0, "method": "item/permissions/requestApproval", "params": {"permissions": wanted}}
    events = await play(request, on_permission=lambda request: allowed)
    assert answers(events)[0]["result"] == {"permissions": wanted if allowed else {}, "scope": "turn"}


async def test_a_patch_that_asks_for_a_whole_folder_is_no_allowed_edit(of, tmp_path):
    item = {"type": "fileChange", "id": "p", "changes": [{"path": str(tmp_path / "a")}]}
    request = {"id": 0, "method": "item/fileChange/requestApproval", "params": {"itemId": "p", "grantRoot": "/"}}
    events = await play(
        {"method": "item/started", "params": {"item": item}}, request, permissions="edits", cwd=tmp_path
    )
    assert answers(events)[0]["result"] == {"decision": "decline"}
    assert of(PermissionRequest, events)[0].input["grantRoot"] == "/"


async def test_cached_tokens_are_not_counted_twice():
    used = {"inputTokens": 100, "cachedInputTokens": 60, "cacheWriteInputTokens": 10, "outputTokens": 5}
    report = {"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": used, "last": used}}}
    usage = (await play(report, report))[-1].result.usage
    assert usage == Usage(input_tokens=30, output_tokens=5, cache_read_tokens=60, cache_write_tokens=10)


async def test_items_that_come_whole(of):
    search = {"type": "webSearch", "id": "s", "query": "weather"}
    items = [search, {"type": "reasoning", "id": "r", "summary": ["A", "B"]}, {"type": "contextCompaction", "id": "c"}]
    events = await play(
        *({"method": f"item/{step}", "params": {"item": item}} for item in items for step in ("started", "completed"))
    )
    assert of(ToolCall, events) == [ToolCall("s", "web_search", "search", {"query": "weather"})]
    assert of(ThoughtDelta, events) == [ThoughtDelta("A\n\nB")] and of(Notice, events)[0].kind == "compaction"


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ({"status": "failed", "error": {"codexErrorInfo": "usageLimitExceeded"}}, "rate_limit"),
        ({"status": "failed", "error": {"codexErrorInfo": "unauthorized"}}, "auth"),
        ({"status": "somethingNew"}, "model"),
    ],
)
async def test_endings_that_are_failures(ending, kind):
    assert (await play(ending=ending))[-1].result.error.kind == kind


@pytest.mark.parametrize(
    ("code", "reason"),
    [("cyberPolicy", "refusal"), ("inferenceHookDenied", "blocked"), ("sessionBudgetExceeded", "budget")],
)
async def test_codes_that_are_stop_reasons(code, reason):
    result = (await play(ending={"status": "failed", "error": {"codexErrorInfo": code}}))[-1].result
    assert (result.status, result.stop_reason) == ("failed", reason)
