"""A provider whose model calls the test makes itself, and an upstream whose every byte the test chooses."""

import contextlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import anyio
import attrs
import httpx
import pytest

import hagicode
from hagicode import Notice, Provider, TextDelta
from hagicode.plugin import Command, Driver, End, Footprint, Pointing, Routing, hookimpl

KEY = "sk-real/0123456789+abcdefghij"
PATHS = {
    "anthropic": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/some-model:streamGenerateContent?alt=sse",
}
CHILD = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
PATIENCE = 10


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(SimpleNamespace(path=self.path, headers=headers, body=self.body))
        self.server.plays.pop(0)(self) if self.server.plays else self.whole({})

    do_GET = do_POST

    def begin(self, status=200, headers=(), phrase=None):
        self.send_response(status, phrase)
        for name, value in {"Transfer-Encoding": "chunked", **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()

    def write(self, data):
        """Bytes as they are, or a JSON value as an event. Nothing ends the reply."""
        data = data if isinstance(data, bytes) else f"data: {json.dumps(data)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def whole(self, document, status=200, headers=()):
        self.begin(status, headers)
        self.write(document if isinstance(document, bytes) else json.dumps(document).encode())
        self.write(b"")

    def wait_for_hang_up(self):
        self.connection.settimeout(PATIENCE)
        if self.connection.recv(1) == b"":
            self.server.hung_up.set()


class Upstream(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.plays = f"http://127.0.0.1:{self.server_port}", [], []
        self.hung_up = threading.Event()

    def play(self, function):
        self.plays.append(function)

    def reply(self, document, **how):
        self.play(lambda handler: handler.whole(document, **how))

    def stream(self, *events, ends=True):
        @self.play
        def _(handler):
            handler.begin()
            for event in [*events, b""] if ends else events:
                handler.write(event)
            handler.close_connection = not ends

    async def until(self, condition):
        with anyio.fail_after(PATIENCE):
            while not condition():
                await anyio.sleep(0.005)


@pytest.fixture
def new_upstream():
    with contextlib.ExitStack() as stack:

        def start(tls=None):
            server = stack.enter_context(Upstream())
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
                server.url = server.url.replace("http", "https")
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def upstream(new_upstream):
    return new_upstream()


class StandInDriver(Driver):
    async def open(self):
        self.state.wire = self.wire
        await self.state.has_started.wait()
        self.wire.emit(hagicode.SessionStarted("conversation"))

    async def prompt(self, prompt):
        self.state.prompted.set()

    async def interrupt(self):
        self.wire.emit(End(cancelled=True))


class StandIn:
    key = KEY

    def __init__(self, folder, upstream):
        self.folder, self.upstream = folder, upstream
        self.provider = Provider(
            name="stand-in",
            executables=[sys.executable],
            capabilities={"model", "permissions"},
            unasked={},
            driver=StandInDriver,
            state=lambda options: self,
            routing=Routing(["chat", "anthropic", "responses", "gemini"], self.point),
            footprint=Footprint(login_env=["OWN_LOGIN", "MODEL_KEY"]),
        )

    def point(self, route, options, folder):
        self.route, self.pointed_with, self.settings = route, options, folder / "deep/settings"
        return Pointing(
            env={"MODEL_KEY": route.key}, files={"deep/settings": route.url}, options={"extra_args": ["--pointed"]}
        )

    @hookimpl
    def describe_provider(self):
        return self.provider

    @hookimpl
    def build_command(self, options):
        self.built_with, self.has_started = options, anyio.Event()
        return None if options.model == "attached" else Command(["-S", "-c", CHILD, *options.extra_args])

    @hookimpl
    def map_event(self, frame):
        self.env = frame
        self.has_started.set()
        return []

    def declare(self, **fields):
        self.provider = attrs.evolve(self.provider, **fields)

    def options(self, api=None, url=None, plugins=(), **more):
        endpoint = {"url": url or self.upstream.url, "key": KEY, "api": api}
        return {"cwd": self.folder, "plugins": [self, *plugins], "endpoint": endpoint, **more}

    @contextlib.asynccontextmanager
    async def session(self, **options):
        async with (
            hagicode.open_session("stand-in", **self.options(**options)) as self.opened,
            httpx.AsyncClient(base_url=self.route.url, trust_env=False, verify=False, timeout=PATIENCE) as self.client,
        ):
            self.client.headers["authorization"] = f"Bearer {self.route.key}"
            yield self.client

    @contextlib.asynccontextmanager
    async def turn(self, end=None):
        """In the open session. Afterwards `result` and `notices` are set."""
        self.prompted, over = anyio.Event(), anyio.Event()

        async def follow():
            async with self.opened.stream("Go.") as self.running:
                events = [event async for event in self.running]
            self.result = events[-1].result
            self.notices = [event.message for event in events if isinstance(event, Notice)]
            over.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(follow)
            await self.prompted.wait()
            yield
            if not over.is_set():
                self.wire.emit(end or End())

    @contextlib.asynccontextmanager
    async def one_turn(self, end=None, **options):
        async with self.session(**options) as client, self.turn(end):
            yield client

    def request(self, task="Go.", tools=1, **more):
        said = [{"role": "user", "content": task}]
        offered = [{"name": f"tool{number}"} for number in range(tools)]
        body = {"model": "some-model", "messages": said, "tools": offered, **more}
        return self.client.build_request("POST", PATHS[self.route.api], json=body)

    async def call(self, *arguments, **keywords):
        return await self.client.send(self.request(*arguments, **keywords))

    @contextlib.asynccontextmanager
    async def streaming(self, **keywords):
        """Gives the reply's pieces."""
        response = await self.client.send(self.request(**keywords), stream=True)
        async with contextlib.aclosing(response), contextlib.aclosing(response.aiter_raw()) as pieces:
            yield pieces

    def say(self, text):
        self.wire.emit(TextDelta(text))

    async def raw(self, request):
        """The reply to these bytes, which no client would tidy."""
        async with await anyio.connect_tcp("127.0.0.1", httpx.URL(self.route.url).port) as stream:
            await stream.send(request)
            with anyio.fail_after(PATIENCE):
                return b"".join([data async for data in stream])


@pytest.fixture
def anyio_backend():
    """The tests of waiting and cancelling name trio as well."""
    return "asyncio"


@pytest.fixture
def stand_in(tmp_path, upstream, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return StandIn(tmp_path, upstream)
