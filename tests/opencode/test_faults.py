"""Bad options, wrong addresses, and recordings played badly."""

import contextlib
import http.server
import json
import socket
import threading
import time

import pytest

import hagicode
from hagicode import InvalidOption, TurnFailed, Unrecognized, Unsupported
from hagicode_opencode import OpenCodeOptions
from hagicode_testing import Recorder, Replay

pytestmark = pytest.mark.anyio

GREETING = "Greet me, please."


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model": "sonnet"}, "provider/model"),
        ({"variant": "high"}, "`model` too"),
        ({"session_id": "mine"}, "start with ses"),
        ({"session_id": "ses/../x"}, "only letters"),
        ({"port": 70000}, "65535"),
        ({"username": "me"}, "`base_url` too"),
        ({"base_url": "localhost:4096"}, "server's address"),
        ({"base_url": "http://127.0.0.1:port"}, "server's address"),
        ({"base_url": "http://me:hunter22@127.0.0.1:1"}, "cannot hold a login"),
        ({"extra_args": ["--hostname=localhost", "--mdns"]}, "--hostname.*--mdns"),
        ({"env": {"OPENCODE_PERMISSION": "allow"}}, "JSON object"),
    ],
)
async def test_bad_options(options, complaint):
    with pytest.raises(InvalidOption, match=complaint) as refusal:
        await hagicode.run("opencode", "Never sent.", **options)
    assert "hunter22" not in str(refusal.value)


def test_the_password_is_not_shown():
    assert "hunter22" not in repr(OpenCodeOptions(password="hunter22"))


@pytest.fixture
def bound():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port


def url_of(port):
    return f"http://127.0.0.1:{port.getsockname()[1]}"


async def failure_at(url):
    began = time.monotonic()
    with pytest.raises(TurnFailed) as failure:
        await hagicode.run("opencode", "Hello.", base_url=url)
    assert time.monotonic() - began < 10
    return failure.value.result.error


@pytest.mark.parametrize(
    "option", [{"extra_args": ["-x"]}, {"env": {"A": "b"}}, {"trust_project": False}, {"port": 1}, {"ask_always": True}]
)
async def test_what_an_attached_server_cannot_be_told(bound, option):
    with pytest.raises(Unsupported, match=f"`{next(iter(option))}`"):
        await hagicode.run("opencode", "Never sent.", base_url=url_of(bound), **option)


async def test_nothing_listens(bound):
    assert f"No answer from the OpenCode server at {url_of(bound)}" in (await failure_at(url_of(bound))).message


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_silent_server(bound, anyio_backend):
    bound.listen()
    assert "gave no answer" in (await failure_at(url_of(bound))).message


@contextlib.contextmanager
def stand_in(pages):
    """Serves `pages`, each a content type and pieces of a body, and a web page at every other path."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content_type, pieces = pages.get(self.path.partition("?")[0], ("text/html", [b"<p>Welcome"]))
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.writelines(pieces)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield url_of(server.socket)
        finally:
            server.shutdown()


async def test_another_kind_of_server():
    with stand_in({}) as url:
        assert "is not OpenCode" in (await failure_at(url)).message


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_an_endless_event(anyio_backend):
    pages = {
        "/api/info": ("application/json", [b'{"version": "2.2.5"}']),
        "/api/event": ("text/event-stream", [b"data: ", *[b"x" * 2**20] * 65]),
    }
    with stand_in(pages) as url:
        error = await failure_at(url)
    assert error.kind == "protocol" and "64 MiB" in error.message


@pytest.mark.replay
class BothLines:
    provider = "opencode"

    async def test_a_dropped_stream_fails_the_turn(self, agent, transcripts):
        with Replay(transcripts / "text.jsonl", fault="drop", fault_at="finale") as replay:
            url = replay.serve(agent.project, agent.home)
            with pytest.raises(TurnFailed, match=r"event stream .* broke off"):
                await hagicode.run("opencode", GREETING, base_url=url, cwd=agent.project, plugins=[replay])

    async def test_other_sessions_stay_out(self, agent, transcripts, tmp_path):
        other = {"sessionID": "ses_other", "id": "per_1", "delta": "private"}
        kinds = "session.text.delta", "permission.asked", "session.execution.failed", "session.error", "from.the.future"
        strangers = [{"type": kind, "data": other, "properties": other} for kind in kinds]
        with agent.replaying(transcripts / "text.jsonl", strangers=strangers):
            events = await agent.events(GREETING, plugins=[Recorder(tmp_path / "new.jsonl")], password="hunter22")
        assert events[-1].result.status == "completed"
        assert {event.type for event in events} == {"session.started", "thought.delta", "text.delta", "turn.ended"}
        recording = (tmp_path / "new.jsonl").read_text()
        assert "finale" in recording and "private" not in recording and "hunter22" not in recording

    async def test_a_line_separator_splits_no_event(self, agent, transcripts):
        stranger = {"type": "from.the.future", "text": "one\u2028two\x85three"}
        with agent.replaying(transcripts / "text.jsonl", strangers=[stranger]):
            assert Unrecognized(stranger) in await agent.events(GREETING)

    async def test_the_replay_notices_another_request(self, agent, transcripts):
        with pytest.raises(AssertionError, match=r"the host sent .*Something else"):  # noqa: SIM117
            with agent.replaying(transcripts / "text.jsonl"):
                await agent.run("Something else.")


class TestLine2(BothLines):
    command = "opencode"


class TestLine1(BothLines):
    command = "opencode1"

    async def test_a_reply_that_is_first_announced_as_completed(self, agent, transcripts, tmp_path):
        """A busy server writes an event out late, and by then the message in it has changed."""
        entries = [json.loads(line) for line in (transcripts / "text.jsonl").read_text().splitlines()]
        frames = [entry["data"] for entry in entries if entry.get("dir") == "out"]
        messages = [frame["properties"]["info"] for frame in frames if frame["type"] == "message.updated"]
        first, *_, last = [message for message in messages if message["role"] == "assistant"]
        first.update(last)
        (tmp_path / "late.jsonl").write_text("\n".join(map(json.dumps, entries)))
        with agent.replaying(tmp_path / "late.jsonl"):
            result = await agent.run(GREETING)
        assert result.stop_reason == "end" and "finale" in result.text
