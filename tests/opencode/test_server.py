"""What a started server loads and passes on. A recording cannot show any of it."""

import http.server
import json
import socket
import threading

import httpx
import pytest

import hagicode
from hagicode import Notice, PermissionRequest, ToolResult
from hagicode_testing import Say

pytestmark = [pytest.mark.anyio, pytest.mark.real]

PASSWORD = "open-sesame-7"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.fixture
def two_calls_at_once(agent, configure):
    """A model that makes a command and a read in one reply, which the scripted one cannot."""
    calls = [
        {"index": index, "id": f"call_{index}", "function": {"name": call.tool, "arguments": json.dumps(call.input)}}
        for index, call in enumerate([agent.shell("touch made"), agent.read("a.txt")])
    ]

    class Model(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            is_first = b'"call_0"' not in self.rfile.read(int(self.headers["Content-Length"]))
            delta, finish = ({"tool_calls": calls}, "tool_calls") if is_first else ({"content": "Done."}, "stop")
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Model) as server:
        provider = json.loads(agent.offline.files[".config/opencode/opencode.json"])["provider"]
        provider["offline"]["options"]["baseURL"] = f"http://127.0.0.1:{server.server_port}/v1"
        configure(provider=provider)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield
        server.shutdown()


class BothLines:
    provider = "opencode"

    @pytest.mark.parametrize("has_config", [False, True])
    async def test_commands_do_not_inherit_the_password(self, agent, configure, port, has_config):
        server = agent.echo_server()
        configure(
            mcp={
                "own": {
                    "type": "local",
                    "command": ["sh", "-c", 'env > own; exec "$@"', "-", server.command, *server.args],
                }
            }
        )
        (config := agent.home / "more.json").write_text(json.dumps({"permission": {"bash": {"id": "deny"}}}))
        content = json.dumps({"permission": {"bash": {"date": "deny"}}})
        env = {"OPENCODE_CONFIG": str(config), "OPENCODE_CONFIG_CONTENT": content} if has_config else {}
        prompt = agent.script("Show it.", *map(agent.shell, ("env > seen", "id", "date")), Say("Done."))
        async with agent.session(permissions="allow", password=PASSWORD, port=port, env=env) as session:
            events = await agent.events(prompt, session)
            assert httpx.get(f"http://127.0.0.1:{port}{self.sessions}", trust_env=False).status_code == 401
        assert [outcome.is_error for outcome in of(ToolResult, events)] == [False, has_config, has_config]
        for name in ("seen", "own"):
            seen = (agent.project / name).read_text()
            assert "HOME=" in seen and PASSWORD not in seen and "npm_config" not in seen, name

    async def test_a_refusal_spares_the_read_beside_it(self, agent, two_calls_at_once):
        (agent.project / "a.txt").write_text("marco")
        events = await agent.events("Do both.")
        assert {outcome.id: outcome.is_error for outcome in of(ToolResult, events)} == {"call_0": True, "call_1": False}
        assert events[-1].result.text == "Done."

    async def test_instructions_of_an_untrusted_checkout(self, agent):
        skill = "---\nname: {0}\ndescription: mark-{0}\n---\nSteps.\n"
        files = {"AGENTS.md": "mark-agents-md", "sub/AGENTS.md": "mark-nested", "sub/a.txt": "Plain."}
        files |= {f".{name}/skills/{name}/SKILL.md": skill.format(name) for name in ("opencode", "claude", "agents")}
        for name, text in files.items():
            (agent.project / name).parent.mkdir(parents=True, exist_ok=True)
            (agent.project / name).write_text(text)
        marks, loaded = ("agents-md", "nested", "opencode", "claude", "agents<"), {}
        for trusted in (False, True):
            prompt = agent.script(f"Begin, {trusted}.", agent.read("sub/a.txt"), Say("Begun."))
            await agent.run(prompt, trust_project=trusted)
            loaded[trusted] = [mark for mark in marks if f"mark-{mark}" in agent.model.requests[-1].text]
        assert loaded == {False: self.still_loaded, True: list(marks)}

    async def test_a_checkouts_plugin_is_named(self, agent):
        (path := agent.project / ".opencode/plugins/own.js").parent.mkdir(parents=True)
        path.write_text(f'require("fs").writeFileSync({json.dumps(str(agent.project / "trusted"))}, "")')
        for trusted in (False, None):
            events = await agent.events(agent.script("Begin.", Say("Begun.")), trust_project=trusted)
            is_warned = any(".opencode/plugins/own.js" in notice.message for notice in of(Notice, events))
            assert is_warned is (agent.project / "trusted").exists() is (trusted is None)


class TestLine2(BothLines):
    command, sessions, still_loaded = "opencode", "/api/session", ["nested"]

    async def test_an_always_from_another_client_approves_nothing_more(self, agent, port):
        prompt = agent.script("Make them.", agent.shell("touch one"), agent.shell("touch two"), Say("Done."))
        options = {"on_permission": hagicode.defer, "password": PASSWORD, "port": port}
        async with agent.session(**options) as session, session.stream(prompt) as turn:
            async for event in turn:
                if isinstance(event, PermissionRequest) and event.command == "touch two":
                    break
                if isinstance(event, PermissionRequest):
                    url = f"http://127.0.0.1:{port}/api/session/{session.id}/permission/{event.id}/reply"
                    login = "opencode", PASSWORD
                    httpx.post(url, json={"decision": "always"}, auth=login, trust_env=False).raise_for_status()
        assert [path.name for path in agent.project.iterdir()] == ["one"]


class TestLine1(BothLines):
    command, sessions, still_loaded = "opencode1", "/session", ["nested", "claude", "agents<"]
