import base64
import contextlib
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from click.testing import CliRunner

import hagicode_skills

SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.route, self.query = unquote(url.path), dict(parse_qsl(url.query))
        self.server.requests.append(SimpleNamespace(path=self.route, query=self.query, headers=self.headers))
        answers = self.server.routes.get(self.route, [(404, {}, b"")])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if callable(answer) and (answer := answer(self)) is None:
            return
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """A site, a GitHub and the search service, on loopback."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.routes, self.requests = {}, []

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def on(self, path, *answers):
        """Each answer is a body, (status, headers, body) or a function of the handler. The last one repeats."""
        self.routes[path] = list(answers)

    def publish(self, content, *, name="demo", type="skill-md", under="", **entry):
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        entry = {"name": name, "description": "D", "type": type, "url": "files/skill", "digest": digest, **entry}
        self.on(f"{under}/.well-known/agent-skills/index.json", {"$schema": SCHEMA, "skills": [entry]})
        self.on(f"{under}/.well-known/agent-skills/files/skill", content)

    def publish_legacy(self, files):
        self.on("/.well-known/skills/index.json", {"skills": [{"name": "demo", "description": "D", "files": [*files]}]})
        for path, content in files.items():
            self.on(f"/.well-known/skills/demo/{path}", content)

    def repository(self, files, *, ref="HEAD", modes=None, longest_listing=10_000, private=False):
        """acme/tools. Gives every entry of its tree, by path."""
        self.on("/api/repos/acme/tools", {"full_name": "acme/tools", "private": private, "default_branch": "trunk"})
        entries = {}
        for path, content in files.items():
            sha = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
            entries[path] = {
                "type": "blob",
                "mode": (modes or {}).get(path, "100644"),
                "sha": sha,
                "size": len(content),
            }
            self.on(f"/api/repos/acme/tools/git/blobs/{sha}", {"content": base64.encodebytes(content).decode()})
            self.on(f"/raw/acme/tools/{ref}/{path}", content)
            while path := path.rpartition("/")[0]:
                entries[path] = {"type": "tree", "mode": "040000", "sha": hashlib.sha1(path.encode()).hexdigest()}

        def listing(prefix, sha):
            def answer(request):
                tree = [
                    {"path": path.removeprefix(prefix), **entry}
                    for path, entry in sorted(entries.items())
                    if path.startswith(prefix) and ("recursive" in request.query or "/" not in path[len(prefix) :])
                ]
                return {"sha": sha, "tree": tree[:longest_listing], "truncated": len(tree) > longest_listing}

            return answer

        for name in (ref, "f" * 40):
            self.on(f"/api/repos/acme/tools/git/trees/{name}", listing("", "f" * 40))
        for path, entry in entries.items():
            self.on(f"/api/repos/acme/tools/git/trees/{entry['sha']}", listing(f"{path}/", entry["sha"]))
        return entries


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def serve(tls=None):
            server = stack.enter_context(Server(tls))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield serve


@pytest.fixture(autouse=True)
def server(serve, monkeypatch, tmp_path):
    """Every endpoint points here, and nothing of this machine's own set-up is left in reach."""
    server = serve()
    ambient = (
        "GITHUB_TOKEN",
        "GH_TOKEN",
        "DO_NOT_TRACK",
        "DISABLE_TELEMETRY",
        "CI",
        "CLAUDE_CONFIG_DIR",
        "HERMES_HOME",
    )
    for name in [*ambient, *(name for name in os.environ if name.lower().endswith("_proxy"))]:
        monkeypatch.delenv(name, raising=False)
    endpoints = {"SEARCH": "search", "AUDIT": "audit", "TELEMETRY": "t", "GITHUB_API": "api", "GITHUB_RAW": "raw"}
    for name, path in endpoints.items():
        monkeypatch.setenv(f"HAGICODE_SKILLS_{name}_URL", f"{server.url}/{path}")
    # Loading the usual bundle of certificates would be most of each test's time.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    return server


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def client():
    async with hagicode_skills.open_client() as client:
        yield client


@pytest.fixture
def project(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def install(server, project):
    def install(source=server.url, skill="demo", **options):
        return hagicode_skills.install(source, skill, **{"agent": "claude", "cwd": project, **options})

    return install


@pytest.fixture
def manifest():
    return lambda name="demo", more="": f"---\nname: {name}\ndescription: Does things.\n{more}---\nSteps.\n".encode()


@pytest.fixture
def skills():
    """Runs `hagicode skills ...`."""
    main = metadata.entry_points(group="console_scripts")["hagicode"].load()
    return lambda *args: CliRunner().invoke(main, ["skills", *map(str, args)], catch_exceptions=False)
