import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest


def test_every_route_needs_the_token(served):
    document = served.http.get("/openapi.json").json()
    routes = [(method, path) for path, methods in document["paths"].items() for method in methods]
    assert len(routes) == 12
    with httpx.Client(base_url=served.url, trust_env=False) as stranger:
        for method, path in [*routes, ("get", "/openapi.json"), ("get", "/page/../v1/sessions")]:
            for given in (None, "Bearer", "Bearer wrong", f"Basic {served.token}", b"Bearer \xff"):
                headers = {"Authorization": given} if given else {}
                response = stranger.request(method, path, headers=headers, params={"token": served.token})
                assert response.status_code == 401, (method, path)
        assert "default-src 'none'" in stranger.get("/").headers["Content-Security-Policy"]
        assert stranger.get("/v1/sessions", headers={"Authorization": f"bearer {served.token}"}).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LOCALHOST:1"}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "other.test", "Origin": "http://other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Host": "other.test@localhost"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
    ],
)
def test_host_and_origin(served, headers, status):
    for path in ("/", "/v1/sessions"):
        response = served.http.get(path, headers=headers)
        assert response.status_code == status and "access-control-allow-origin" not in response.headers


def test_the_token_is_out_of_an_agents_reach(served, chat):
    env = chat.run({"python": "say(repr(os.environ))"}).text()
    assert "'PATH'" in env and served.token not in env + served.said
    seen = (served.pythons or [psutil.Process(served.process.pid)])[0].environ()  # As an agent could read it.
    assert "PYTHONPATH" in seen and not seen.get("HAGICODE_TOKEN")


def test_without_a_token_it_makes_one_and_offers_every_provider(serve):
    served = serve(env={"HAGICODE_TOKEN": None}, provider=None)
    puppet = next(one for one in served.http.get("/v1/providers").json() if one["name"] == "puppet")
    assert (puppet["installed"], puppet["permissions"], puppet["folders"]) == (True, ["ask"], [str(served.project)])
    assert len(earlier := served.token) > 40
    served.restart()
    assert served.token != earlier and earlier not in served.log.read_text()


@pytest.mark.parametrize(
    ("body", "status"),
    [
        *(
            ({name: "x"}, 422)
            for name in ("executable", "env", "mcp_servers", "extra_args", "resume", "rules", "confine")
        ),
        ({"permissions": "edits"}, 403),
        ({"permissions": "allow"}, 403),
        ({"provider": "claude"}, 403),
        ({"model": "--dangerously-skip-permissions"}, 422),
        ({"model": "a\nb"}, 422),
        *(({"cwd": cwd}, 403) for cwd in ("..", "/", "out", "../project-2", "/no/such", ".git", ".git/hooks")),
        *(({"cwd": cwd}, 422) for cwd in ("missing", "a\0b", "x" * 3000, "~")),
    ],
)
def test_a_client_cannot_widen_what_the_operator_set(served, body, status):
    for folder in (".git/hooks", "../project-2"):
        (served.project / folder).mkdir(parents=True, exist_ok=True)
    if not (served.project / "out").exists():
        (served.project / "out").symlink_to(served.project.parent)
    assert served.create(**body).status_code == status


def test_a_folder_that_became_a_link_is_not_followed(chat, tmp_path):
    chat.folder.rmdir()
    chat.folder.symlink_to(tmp_path)
    assert chat.send({"note": "escaped"}).status_code == 422


def test_the_operators_rules_hold_and_a_later_server_may_be_narrower(serve, ask, tmp_path):
    (tmp_path / "project/secrets").mkdir(parents=True)
    (tmp_path / "other").mkdir()
    rules = ["--deny=run(rm *)", "--deny=edit(secrets/**)"]
    served = serve("--permissions=allow", "-C.", f"-C{tmp_path / 'other'}", *rules, "--allow-host=Box.test")
    assert served.http.get("/", headers={"Host": "box.test:9"}).status_code == 200
    assert served.create().json()["permissions"] == "ask"
    assert served.create(cwd="secrets").status_code == 403
    chat, elsewhere = served.chat(permissions="allow"), served.chat(cwd="../other")
    assert chat.run(ask | {"command": "rm x"}, ask | {"id": "2", "command": "ls"}).text() == "answer=Denyanswer=Allow"

    served.words = ["--provider=puppet"]
    served.restart()
    assert served.http.get(f"/v1/sessions/{elsewhere.id}").status_code == 404
    with chat.follow(chat.state()["last_event"]) as events:
        chat.send(ask | {"command": "ls"})
        chat.post(f"requests/{events.until('permission.request')['id']}", {"allow": False})
        assert events.result()["text"] == "answer=Deny"


def test_past_the_bounds_the_answer_is_a_refusal(serve, ask):
    served = serve("--max-agents=2")
    first, second, third = (served.chat() for _ in range(3))
    assert [first.send(ask).status_code for _ in range(10)] == [202] * 9 + [429]
    assert second.send(ask).status_code == 202
    refused = third.send("hello")
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5") and "2 agents" in refused.text
    second.post("interrupt")
    assert third.run("hello").text() == "hello" and second.run("mine").text() == "mine"


def test_a_large_body_is_refused_before_it_is_read(served, chat):
    with socket.create_connection(("127.0.0.1", served.port), timeout=10) as client:
        head = f"Host: localhost\r\nAuthorization: Bearer {served.token}\r\nContent-Length: {1 << 30}"
        client.sendall(f"POST /v1/sessions/{chat.id}/turns HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 413"
    json_type = {"Content-Type": "application/json"}
    for body in (b" " * (11 << 20), (b" " * (1 << 20) for _ in range(11))):
        assert "10,485,760 bytes" in chat.post("turns", content=body, headers=json_type).json()["detail"]


@pytest.mark.parametrize(
    ("body", "type"),
    [
        (b'{"prompt": "x"}', "text/plain"),
        (b"{", "application/json"),
        (b"[" * 100_000, "application/json"),
        (b"\xff", ""),
    ],
    ids=["plain", "cut", "deep", "binary"],
)
def test_only_json_is_taken(chat, body, type):
    response = chat.post("turns", content=body, headers={"Content-Type": type})
    assert response.status_code in (400, 422) and "body" in response.json()["detail"]


def test_json_with_a_bom(chat):
    body = json.dumps({"prompt": "x"}).encode("utf-8-sig")
    assert chat.post("turns", content=body, headers={"Content-Type": "application/json"}).status_code == 202


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("-C/no/such", "not a folder"),
        ("--deny=nonsense", "nonsense"),
        ("-oresume=x", "each chat"),
        ("--allow-host=*", "not a host"),
    ],
)
def test_bad_flags_stop_the_start(served, word, cause):
    done = subprocess.run(
        [*served.argv, word], env=served.env, cwd=os.fspath(served.project), capture_output=True, text=True
    )
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_confined_agent_reaches_neither_the_store_nor_the_server(serve):
    readable = {"read": [str(Path(__file__).parents[1] / "console/stand_in")]}
    served = serve("--confine", f"-oconfine={json.dumps(readable)}")
    call = f"{sys.executable} -c 'import socket; socket.create_connection((\"127.0.0.1\", {served.port}))'"
    served.chat().run({"run": f"cat {served.store}/chats.db 2> read; {call} 2> called"})
    assert "No such file" in (served.project / "read").read_text()
    assert "refused" in (served.project / "called").read_text()
