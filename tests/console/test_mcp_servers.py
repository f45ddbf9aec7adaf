"""What an MCP server is really given."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import hagicode
from hagicode_testing import Say

WITNESS = "import json, os, sys; json.dump([sys.argv[1:], os.environ['GIVEN']], open('witnessed', 'w'))"
VARIABLES = {"OUTER": "${INNER}", "INNER": "twice", "PAT": "hunter-two"}
WRITTEN = {"args": ["${OUTER}", "$INNER", "${UNSET:-a b}", "~/x"], "env": {"GIVEN": "${OUTER} ${PAT}"}}
MEANT = [["${INNER}", "$INNER", "a b", "~/x"], "${INNER} hunter-two"]
WITH_MCP = [one.name for one in hagicode.providers() if one.offline and "mcp_servers" in one.capabilities]


def witness(then=""):
    return {**WRITTEN, "command": sys.executable, "args": ["-c", f"{WITNESS}\n{then}", *WRITTEN["args"]], "cwd": "sub"}


def test_a_server_starts_in_its_folder_with_values_that_were_expanded_once(puppet):
    Path("sub").mkdir()
    servers = {"db": {**witness(), "expand": True}, "gone": {"command": "./gone", "cwd": "sub"}}
    with hagicode.sync.open_session("puppet", mcp_servers=servers, env=VARIABLES):
        db, gone = ([one.command, *one.args] for one in puppet.seen[-1].mcp_servers.values())
        subprocess.run(db, check=True)
        complaint = subprocess.run(gone, capture_output=True).stderr
        assert re.search(b"'gone' cannot be started: `command`: (No such file|File not found)", complaint)
    assert json.loads(Path("sub/witnessed").read_text()) == MEANT and "$" not in "".join(db)


def test_a_server_without_expand_reaches_the_cli_as_it_is(puppet):
    server = hagicode.McpServer(command="db", **WRITTEN)
    hagicode.sync.run("puppet", "Hi", mcp_servers={"db": server})
    assert puppet.seen[-1].mcp_servers == {"db": server}


def run_with(cli, agent, server, prompt):
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"demo": server}}))
    options = agent.sandbox.options(agent.executable, env=VARIABLES, permissions="allow")
    options |= {"trust_project": True} if agent.name == "gemini" else {}
    settings = [f"-o{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in options.items()]
    done = cli("run", agent.name, prompt, "--mcp-config", "mcp.json", "--record", "tape", *settings)
    assert "hunter-two" not in done.stderr + Path("tape").read_text()
    return done


@pytest.mark.real
@pytest.mark.parametrize("agent", WITH_MCP, indirect=True)
def test_a_real_cli_gives_a_command_the_same(cli, agent):
    (agent.project / "sub").mkdir()
    server = witness(f"import runpy; runpy.run_path({agent.echo_server().args[0]!r}, run_name='__main__')")
    prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "marco"}), Say("{result}"))
    assert "echoed-marco" in run_with(cli, agent, server, prompt).stdout
    assert json.loads((agent.project / "sub/witnessed").read_text()) == MEANT


@pytest.mark.real
@pytest.mark.parametrize("agent", ["claude-code", "codex", "copilot", "gemini"], indirect=True)
def test_a_real_cli_gives_an_address_the_same(cli, agent):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append((self.path, self.headers["X-Given"]))
            self.send_error(500)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}/${{PAT}}/$INNER"
        run_with(cli, agent, {"type": "streamable-http", "url": url, "headers": {"X-Given": "${PAT}"}}, "Hi")
        web.shutdown()
    assert asked[0] == ("/hunter-two/%24INNER", "hunter-two")


@pytest.mark.real
@pytest.mark.parametrize("agent", ["claude-code", "codex", "copilot"], indirect=True)
def test_a_real_cli_keeps_the_timeout(cli, agent):
    script = Path(agent.echo_server().args[0])
    call = '    if method == "tools/call":\n'
    script.write_text(script.read_text().replace(call, f"{call}        __import__('time').sleep(20)\n"))
    prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "marco"}), Say("{result}"))
    done = run_with(cli, agent, {"command": sys.executable, "args": [str(script)], "timeout": 5000}, prompt)
    assert "timed out" in done.stdout.lower() and "not passed" not in done.stderr
