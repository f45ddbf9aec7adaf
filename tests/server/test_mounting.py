"""In an application of the user's own, with their login."""

import base64
import json
import socket
import subprocess
import sys

import httpx
import pytest
from fastapi import FastAPI, HTTPException
from starlette.applications import Starlette

import hagicode
from hagicode_server import Server
from hagicode_testing import Say

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


async def login(request):
    if request.headers.get("X-User") == "banned":
        raise HTTPException(403, "Your account is closed.")
    return request.headers.get("X-User")


@pytest.fixture
def server(fake_agent, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (project := tmp_path / "project").mkdir()
    return Server(login=login, providers=["fake"], folders=[project], store=tmp_path / "store")


@pytest.mark.parametrize("framework", [FastAPI, Starlette])
def test_each_user_has_their_own_chats(server, fake_agent, client_of, framework):
    app = framework(lifespan=server.lifespan)
    app.mount("/agents", server)
    fake_agent.script("Look", Say("A heron."))
    with client_of(app) as client:
        path = f"/v1/sessions/{client.post('/v1/sessions', json={'provider': 'fake'}).json()['id']}"
        order = {"prompt": "Look", "images": [base64.b64encode(PNG).decode()]}
        assert client.post(f"{path}/turns", json=order | {"images": ["AAAA"]}).status_code == 422
        assert client.post(f"{path}/turns", json=order).status_code == 202
        with client.stream("GET", f"{path}/events") as response:
            events = (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))
            assert next(event for event in events if "result" in event)["result"]["text"] == "A heron."
        for user, status in {"b": 404, "": 401, "banned": 403}.items():
            for method, route in [("GET", ""), ("GET", "/events"), ("POST", "/interrupt"), ("DELETE", "")]:
                assert client.request(method, path + route, headers={"X-User": user}).status_code == status
        assert [len(client.get("/v1/sessions", headers={"X-User": user}).json()) for user in "ab"] == [1, 0]
        assert client.post(f"{path}/interrupt", headers={"Origin": "http://other.test"}).status_code == 403
        assert client.get("/page/main.js", headers={"X-User": ""}).status_code == 200
        assert client.get("/openapi.json").json()["servers"] == [{"url": "/agents"}]


def test_an_app_that_forgot_the_lifespan_is_told(server, client_of):
    (app := FastAPI()).mount("/agents", server)
    with client_of(app) as client:
        response = client.get("/v1/sessions")
    assert response.status_code == 503 and "lifespan" in response.text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"token": None}, "`token` or a `login`"),
        ({"token": ""}, "not empty"),
        ({"folders": "/srv"}, "takes a list"),
        ({"permissions": "all"}, "ask, edits, allow"),
        ({"max_agents": 0}, "at least 1"),
    ],
)
def test_bad_arguments(fake_agent, given, cause):
    with pytest.raises(hagicode.InvalidOption, match=cause):
        Server(**{"token": "t", "providers": ["fake"]} | given)


def test_an_open_stream_does_not_keep_the_app_from_stopping(served, tmp_path):
    made = "Server(token='t', providers=['puppet'], store='store', options={'track_changes': False})"
    (tmp_path / "own.py").write_text(f"from hagicode_server import Server\napp = {made}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        argv = [sys.executable, "-m", "uvicorn", "own:app", f"--fd={listener.fileno()}", "--log-level=warning"]
        url, headers = f"http://localhost:{listener.getsockname()[1]}/v1/sessions", {"Authorization": "Bearer t"}
        with subprocess.Popen(argv, cwd=tmp_path, env=served.env, pass_fds=[listener.fileno()]) as app:
            try:
                how = {"headers": headers, "trust_env": False, "timeout": 20}
                id = httpx.post(url, json={"provider": "puppet"}, **how).json()["id"]
                httpx.post(f"{url}/{id}/turns", json={"prompt": '[{"sleep": 60}]'}, **how)
                with httpx.stream("GET", f"{url}/{id}/events", **how) as response:
                    app.terminate()
                    assert "user.message" in response.read().decode()
                app.wait(10)
            finally:
                app.kill()
