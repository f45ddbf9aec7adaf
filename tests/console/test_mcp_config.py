import json
from pathlib import Path

import pytest

from hagicode import McpServer


def config(**servers):
    Path("mcp.json").write_text("\ufeff" + json.dumps({"mcpServers": servers}, indent=1), newline="\r\n")
    return "--mcp-config", "mcp.json"


def test_the_usual_file_is_read(cli, puppet, monkeypatch):
    monkeypatch.setenv("PAT", "hunter-two")
    flag = config(
        db={
            "command": "db",
            "args": ["${PORT:-54}", 32],
            "env": {"ON": True},
            "timeout": "60",
            "autoApprove": ["drop"],
        },
        web={"type": "streamable-http", "url": "http://h/", "headers": {"X": "${PAT}"}, "timeout": 30000, "env": {}},
        off={"command": "${UNSET}", "disabled": True},
    )
    done = cli("run", "puppet", "Hi", *flag, "-o", 'mcp_servers.own={"command": "own"}')
    assert puppet.seen[-1].mcp_servers == {
        "own": McpServer(command="own"),
        "db": McpServer(command="db", args=["54", "32"], env={"ON": "true"}, timeout=60),
        "web": McpServer(url="http://h/", headers={"X": "hunter-two"}, timeout=30),
    }
    assert "'db': `autoapprove` is ignored" in done.stderr and "`env`" not in done.stderr
    assert "`timeout` of the MCP server 'web' is not passed to puppet" in done.stderr


@pytest.mark.parametrize(
    ("server", "key"),
    [
        ("hunter-two", "`command`"),
        ({}, "`command`"),
        ({"command": "x", "args": "hunter-two"}, "`args`"),
        ({"command": "x", "env": {"A": ["hunter-two"]}}, "`env`"),
        ({"command": "x", "env": {"A": "hunter-two ${UNSET}"}}, "`env.A` needs the variable UNSET"),
        ({"command": "x", "args": ["${input:key}"]}, "`args`"),
        ({"command": "x", "cwd": "${PAT}"}, "`cwd`"),
        ({"command": "x", "timeout": "soon"}, "`timeout`"),
        ({"command": "x", "timeout": float("nan")}, "`timeout`"),
        ({"command": "${UNSET:-}"}, "`command` is empty"),
        ({"url": "http://h/", "headers": {"X": "Bearer\xa0${PAT}"}}, "`headers.X` holds a character"),
        ({"command": "x", "disabled": "no"}, "`disabled`"),
        ({"url": "http://h/", "type": "ws"}, "`type`"),
        ({"url": "http://h/", "headers": {"X": "${PAT}$MORE"}}, "`headers.X`"),
    ],
)
def test_an_error_names_the_server_and_the_key(cli, monkeypatch, server, key):
    monkeypatch.setenv("PAT", "hunter-two")
    done = cli("run", "puppet", "Hi", *config(db=server))
    assert done.exit_code == 2 and "'db'" in done.stderr and key in done.stderr and "hunter" not in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{\n,}", "line 2"), ("[]", "mcpServers"), ('{"mcpServers": {"a": {}, "a": 1}}', "'a' is given twice")],
)
def test_a_bad_file_is_named(cli, text, cause):
    Path("bad.json").write_text(text)
    done = cli("chat", "puppet", "--mcp-config", "bad.json")
    assert done.exit_code == 2 and "bad.json" in done.stderr and cause in done.stderr


def test_what_a_variable_gave_stays_out_of_errors_and_recordings(cli, monkeypatch):
    monkeypatch.setenv("PAT", "hunter-two")
    steps = json.dumps([{"python": "sys.exit('no entry for ' + os.environ['PAT'])"}])
    done = cli("run", "puppet", steps, "--record", "tape", *config(db={"command": "db", "args": ["${PAT}"]}))
    for text in (done.stderr, Path("tape").read_text()):
        assert "no entry for <secret>" in text and "hunter-two" not in text
