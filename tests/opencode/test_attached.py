"""A server that somebody else runs: the real one, or its recording."""

import contextlib
import functools
import re
import socket
import subprocess

import anyio
import httpx
import pytest

import hagicode
from hagicode import InvalidOption, PermissionRequest, ToolResult, TurnFailed
from hagicode_testing import Replay, Say

pytestmark = pytest.mark.anyio

PASSWORD = "open-sesame-7"


@contextlib.contextmanager
def real_server(agent):
    env = {**agent.sandbox.env, "OPENCODE_SERVER_PASSWORD": PASSWORD}
    argv = [agent.executable, "serve", "--hostname", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(argv, env=env, cwd=agent.home, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
            assert server.poll() is None, "an attached server must never be stopped"
        finally:
            server.kill()


@pytest.fixture
def attach(agent):
    """Gives the options for one more session on the server."""
    plugins = agent.options()["plugins"]
    with real_server(agent) if agent.is_real else contextlib.nullcontext() as url:

        def options(**overrides):
            replays = (plugin for plugin in plugins if isinstance(plugin, Replay))
            base_url = url or next(replays).serve(agent.project, agent.home)
            given = {"base_url": base_url, "password": PASSWORD, "cwd": agent.project, "plugins": plugins}
            return given | overrides

        with pytest.MonkeyPatch.context() as patch:  # So that the recorder knows the server's paths.
            patch.setenv("HOME", str(agent.home))
            patch.setenv("TMPDIR", agent.sandbox.env["TMPDIR"])
            yield options


@pytest.fixture
def dead_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


class BothLines:
    provider = "opencode"

    async def test_attached_turns(self, agent, attach, dead_port, monkeypatch, caplog):
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead_port}")
        monkeypatch.setenv("no_proxy", "")
        caplog.set_level("DEBUG")
        prompt = agent.script("Make it.", agent.shell("touch made"), Say("Done."))
        async with hagicode.open_session("open-code", **attach()) as session:
            events = await agent.events(prompt, session)
        assert [event.is_error for event in events if isinstance(event, ToolResult)] == [True]
        monkeypatch.setenv("OPENCODE_SERVER_PASSWORD", PASSWORD)
        again = await hagicode.run("opencode-cli", "Ping.", **attach(resume=session.id, password=None))
        assert (again.text, again.session_id) == ("pong", session.id)
        assert not (agent.project / "made").exists() and PASSWORD not in caplog.text

    async def test_wrong_password(self, agent, attach):
        with pytest.raises(TurnFailed, match="`password`") as failure:
            await hagicode.run("opencode", "Never sent.", **attach(password="not-the-one"))
        assert failure.value.result.error.kind == "auth" and "not-the-one" not in str(failure.value)

    async def test_attached_stop(self, agent, attach):
        loop = "i=0; while [ $i -lt 600 ]; do echo x >> beat; i=$((i+1)); sleep 0.1; done"
        prompt = agent.script("Run it.", agent.shell(loop), Say("Too late."))
        async with hagicode.open_session("opencode", **attach(permissions="allow")) as session:  # noqa: SIM117
            async with session.stream(prompt) as turn:
                await agent.wait_for_file("beat")
        size = (agent.project / "beat").stat().st_size
        await anyio.sleep(1 if agent.is_real else 0)
        assert (turn.result.status, (agent.project / "beat").stat().st_size) == ("cancelled", size)

    async def test_attached_subagent_cannot_act_unasked(self, agent, attach):
        job = agent.script("Do the side job.", agent.shell("touch made"), Say("Child done."))
        async with hagicode.open_session("opencode", **attach()) as session:
            events = await agent.events(agent.script("Delegate.", agent.subagent(job), Say("Done.")), session)
        assert [event.kind for event in events if isinstance(event, PermissionRequest)] == ["execute"]
        assert not (agent.project / "made").exists()

    @pytest.mark.real
    async def test_an_odd_folder_behind_a_link(self, agent, attach):
        (folder := agent.project / "My%20Project").mkdir()
        (link := agent.project / "link").symlink_to(folder)
        prompt = agent.script("Write it.", agent.write(link / "made", "x"), Say("Done."))
        assert (await hagicode.run("opencode", prompt, **attach(cwd=link, permissions="edits"))).text == "Done."
        assert (folder / "made").exists()

    @pytest.mark.real
    async def test_two_sessions_share_a_server(self, agent, attach):
        heard = {}

        async def talk(word):
            prompt = agent.script(f"Say {word}.", agent.shell(f"echo {word}"), Say(f"{word} ", repeat=5, delay=0.1))
            async with hagicode.open_session("opencode", **attach(on_permission=lambda request: True)) as session:
                events = await agent.events(prompt, session)
            heard[word] = repr(events)
            assert events[-1].result.text.split() == [word] * 5

        async with anyio.create_task_group() as tasks:
            for word in ("larboard", "starboard"):
                tasks.start_soon(functools.partial(talk, word))
        assert "starboard" not in heard["larboard"] and "larboard" not in heard["starboard"]

    @pytest.mark.real
    async def test_mcp_servers_are_lent(self, agent, attach):
        options = attach(mcp_servers={"demo": agent.echo_server()}, permissions="allow", title="Lent")
        prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "marco"}), Say("{result}"))
        async with hagicode.open_session("opencode", **options) as session:
            with pytest.raises(InvalidOption, match="already has an MCP server"):
                await hagicode.run("opencode", "Never sent.", **options)
            assert (await session.run(prompt)).text == "echoed-marco"
        assert (await hagicode.run("opencode", prompt, **options)).text == "echoed-marco"
        url = f"{options['base_url']}{self.prefix}/session/{session.id}"
        assert '"title":"Lent"' in httpx.get(url, auth=("opencode", PASSWORD), trust_env=False).text


class TestLine2(BothLines):
    command, prefix = "opencode", "/api"


class TestLine1(BothLines):
    command, prefix = "opencode1", ""
