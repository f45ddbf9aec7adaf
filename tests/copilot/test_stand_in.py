"""Frames that the scripted model cannot draw from Copilot. They follow its own schema, and come from a stand-in."""

import json
import sys

import attrs
import pytest

import hagicode
from hagicode import PermissionRequest, TurnFailed, Unrecognized, Usage
from hagicode.plugin import hookimpl

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

# Sends the given frames in a turn, then says the answers that it got to the requests among them.
STAND_IN = r"""
import json, sys
protocol, frames = json.loads(sys.argv[1])
def write(frame):
    body = json.dumps(frame).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.flush()
def read():
    header = sys.stdin.buffer.readline() or sys.exit()
    return json.loads(sys.stdin.buffer.read(int(header.split()[1]) + 2))
def event(type, **data):
    write({"method": "session.event", "params": {"event": {"type": type, "data": data}}})
while call := read():
    write({"id": call["id"], "result": {"protocolVersion": protocol, "version": "9.9", "sessionId": "s"}})
    if call["method"] == "session.send":
        answers = []
        for frame in frames:
            event(**frame) if "type" in frame else write(frame)
            if "id" in frame or "permissionRequest" in frame:
                answers.append(read())
        event("assistant.message", messageId="m", content=json.dumps(answers))
        event("session.idle")
"""


async def play(*frames, protocol=3, **options):
    class StandIn:
        @hookimpl(wrapper=True)
        def build_command(self):
            return attrs.evolve((yield), args=["-I", "-S", "-c", STAND_IN, json.dumps([protocol, frames])])

    session = hagicode.open_session("copilot", executable=sys.executable, plugins=[StandIn()], **options)
    async with session as opened, opened.stream("Go.") as turn:
        return [event async for event in turn]


async def test_another_protocol_version_is_refused():
    with pytest.raises(TurnFailed, match=r"protocol: Copilot 9\.9 speaks SDK protocol 4, not 3"):
        await play(protocol=4)


async def test_an_unknown_request_is_answered(of):
    events = await play({"id": 1, "method": "something.new"}, {"type": "something.new"})
    assert json.loads(events[-1].result.text)[0]["error"]["code"] == -32601 and len(of(Unrecognized, events)) == 2


async def test_every_file_of_a_patch_counts(of, tmp_path):
    moved = {"before": {"path": "a"}, "after": {"path": "../b"}}
    asked = {"kind": "write", "fileName": "a", "fileEdits": [moved]}
    request = {"type": "permission.requested", "requestId": "r", "permissionRequest": asked}
    events = await play(request, permissions="edits", cwd=tmp_path)
    assert of(PermissionRequest, events)[0].paths == ("a", "../b")
    assert json.loads(events[-1].result.text)[0]["params"]["result"]["kind"] == "reject"


@pytest.mark.parametrize(("phases", "text"), [(["", ""], "One. Two."), (["commentary", "final_answer"], " Two.")])
async def test_a_reply_in_several_messages(phases, text):
    frames = [{"type": "assistant.turn_start"}]
    for id, phase, said in zip("am", phases, ["One.", " Two."], strict=True):
        frames.append({"type": "assistant.message_start", "messageId": id, "phase": phase})
        frames.append({"type": "assistant.message_delta", "messageId": id, "deltaContent": said})
    assert (await play(*frames))[-1].result.text == text


async def test_a_side_job_that_is_cut_off_does_not_fail_the_turn():
    report = {"type": "assistant.usage", "finishReason": "length", "interactionType": "conversation-compaction"}
    assert (await play(report))[-1].result.stop_reason == "end"


async def test_copilots_own_code_for_a_full_context():
    assert (await play({"type": "session.error", "errorType": "context_limit"}))[
        -1
    ].result.stop_reason == "context_limit"


async def test_cached_tokens_are_not_counted_twice():
    report = {"type": "assistant.usage", "inputTokens": 100, "cacheReadTokens": 60, "outputTokens": 5, "cost": 3}
    assert (await play(report))[-1].result.usage == Usage(input_tokens=40, output_tokens=5, cache_read_tokens=60)


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        ({"type": "session.error", "errorType": "quota", "statusCode": 402}, "rate_limit"),
        ({"type": "session.error", "errorType": "query", "message": "No GitHub OAuth token provided"}, "auth"),
        ({"type": "session.shutdown", "shutdownType": "error"}, "crashed"),
    ],
)
async def test_endings_that_are_failures(event, kind):
    assert (await play(event))[-1].result.error.kind == kind
