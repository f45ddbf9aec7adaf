"""`hagicode serve` as a child process, and a client for it. The agent is a stand-in whose prompt is its script."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import psutil
import pytest
import uvicorn

PROGRAM = str(Path(sys.executable).with_name("hagicode"))
STAND_IN = Path(__file__).parents[1] / "console/stand_in"
TOKEN = "dummy-token-0123456789"


class Follower:
    def __init__(self, response):
        assert response.status_code == 200, response.read()
        self._lines, self.seen = response.iter_lines(), []

    def __iter__(self):
        for line in self._lines:
            if line.startswith("id: "):
                self.seen.append((int(line[4:]), json.loads(next(self._lines).removeprefix("data: "))))
                yield self.seen[-1][1]

    def until(self, type):
        return next(event for event in self if event["type"] == type)

    def result(self):
        return self.until("turn.ended")["result"]

    def text(self):
        return "".join(event["text"] for _, event in self.seen if event["type"] == "text.delta")

    def types(self):
        return [event["type"] for _, event in self.seen]


class Chat:
    def __init__(self, served, id):
        self.served, self.id = served, id

    def post(self, path, body=None, **how):
        return self.served.http.post(f"/v1/sessions/{self.id}/{path}", json=body, **how)

    def send(self, *steps, **how):
        """Each step is one of the stand-in's."""
        return self.post("turns", {"prompt": json.dumps(steps)}, **how)

    def state(self):
        return self.served.http.get(f"/v1/sessions/{self.id}").json()

    @contextlib.contextmanager
    def follow(self, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        with self.served.http.stream("GET", f"/v1/sessions/{self.id}/events", headers=headers) as response:
            yield Follower(response)

    def run(self, *steps):
        with self.follow(self.state()["last_event"]) as events:
            assert self.send(*steps).status_code == 202
            events.result()
        return events

    def stored(self):
        last = self.state()["last_event"]
        with self.follow() as events:
            next(event for event in events if events.seen[-1][0] == last)
        return events


class Served:
    token = TOKEN

    def __init__(self, root, words, env):
        self.project, self.log, self.words, self.port = root / "project", root / "server.log", words, 0
        self.project.mkdir(exist_ok=True)
        home = {"HOME": str(root / "home"), "XDG_DATA_HOME": str(root / "data"), "XDG_STATE_HOME": str(root / "state")}
        if sys.platform == "win32":
            home |= {"SYSTEMROOT": os.environ["SYSTEMROOT"], "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(root / "data")}
        own = {"PATH": os.environ["PATH"], "PYTHONPATH": str(STAND_IN), "HAGICODE_TOKEN": TOKEN, "PUPPET_STEERS": "1"}
        self.env = {name: value for name, value in (home | own | env).items() if value is not None}
        self.store = root / "data/hagicode-server"

    @property
    def argv(self):
        return [PROGRAM, "serve", f"--port={self.port}", *self.words]

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv, cwd=self.project, env=self.env, stdout=subprocess.PIPE, stderr=log
            )
        self.said = self.process.stdout.readline().decode()
        link = re.search(r"(http://127.0.0.1:(\d+))/(#token=(\S+))?", self.said)
        assert link, self.log.read_text()
        self.pythons = psutil.Process(self.process.pid).children() if sys.platform == "win32" else []
        self.url, self.port, self.token = link[1], int(link[2]), link[4] or self.token
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60, verify=False)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._wait_for_python()

    def _wait_for_python(self):
        """On Windows the program is a launcher, whose Python ends a moment after it."""
        psutil.wait_procs(self.pythons, 15)

    def stop(self):
        self.http.close()
        self.process.terminate()
        with self.process:
            try:
                return self.process.wait(15)
            finally:
                self.kill()

    def restart(self):
        self.stop()
        self.start()

    def create(self, **body):
        return self.http.post("/v1/sessions", json={"provider": "puppet"} | body)

    def chat(self, **body):
        response = self.create(**body)
        assert response.status_code == 201, response.text
        return Chat(self, response.json()["id"])


@pytest.fixture
def serve(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*words, env=None, provider="puppet"):
            served = Served(tmp_path, [*([f"--provider={provider}"] if provider else []), *words], env or {}).start()
            stack.callback(served.stop)
            return served

        yield start


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    served = Served(tmp_path_factory.mktemp("shared"), ["--provider=puppet"], {"COPY": f"Bearer {TOKEN}"}).start()
    yield served
    served.stop()
    assert served.log.read_text() == ""


@pytest.fixture
def served(_shared):
    """One server for the tests that leave it as it was."""
    return _shared


@pytest.fixture
def chat(served, tmp_path):
    """In a folder of its own, `chat.folder`."""
    (folder := served.project / tmp_path.name).mkdir()
    chat = served.chat(cwd=folder.name)
    chat.folder = folder
    yield chat
    served.http.delete(f"/v1/sessions/{chat.id}")


@contextlib.contextmanager
def _client_of(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/agents"
            with httpx.Client(base_url=url, headers={"X-User": "a"}, trust_env=False, timeout=20) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def client_of():
    """Runs an app in a thread, and gives a client for what it mounts at /agents."""
    return _client_of


@pytest.fixture
def ask():
    return {"type": "permission.request", "id": "p", "tool_call_id": None, "tool": "Bash", "kind": "execute"}


@pytest.fixture
def eventually():
    def wait(condition, seconds=20):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return wait
