"""What the gateway adds to a streamed model call. Exits 1 if a median reaches 5 ms.

The upstream and the CLI are this script again, each in a process of its own. The CLI calls the upstream directly and
through the gateway in turn.
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROUNDS, TARGET_MS, MODEL = 200, 5, "gpt-5"
CASES = {"a 2 kB request, 10 deltas": (2, 10), "a 400 kB request, 10 deltas": (400, 10)}
BURST = {"a 2 kB request, 1000 deltas at once": (2, 1000)}


class Upstream(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        deltas = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["max_tokens"]
        last = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1, "completion_tokens": deltas}}
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        for event in [{"choices": [{"delta": {"content": " word"}}]}] * deltas + [last]:
            data = f"data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


def serve():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


def timed(connection, body):
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {os.environ['KEY']}"})
    response = connection.getresponse()
    assert b"word" in response.readline()
    first = time.perf_counter()
    assert b"stop" in response.read()
    return 1000 * (first - started), 1000 * (time.perf_counter() - started)


def act_as_cli():
    direct, through = (http.client.HTTPConnection(os.environ[name]) for name in ("DIRECT", "THROUGH"))
    figures = {}
    for name, (kilobytes, deltas) in (CASES | BURST).items():
        messages = [{"role": "user", "content": 'print("a line")\n' * 53}] * kilobytes
        streaming = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": deltas}
        body = json.dumps({"model": MODEL, "messages": messages, "tools": [{"name": "run"}], **streaming}).encode()
        rounds = [(*timed(direct, body), *timed(through, body)) for _ in range(ROUNDS if name in CASES else 10)]
        first, whole, first_through, whole_through = map(statistics.median, zip(*rounds, strict=True))
        figures[name] = first_through - first, whole_through - whole
    print(json.dumps(figures))


def main():
    import hagicode
    from hagicode.plugin import Command, End, Pointing, Routing, hookimpl

    figures = {}

    class Cli:
        @hookimpl
        def describe_provider(self):
            def point(route, options, folder):
                return Pointing(env={"THROUGH": route.url.removeprefix("http://"), "KEY": route.key})

            return hagicode.Provider(
                name="timer",
                executables=[sys.executable],
                capabilities={"model", "permissions"},
                routing=Routing(["chat"], point),
            )

        @hookimpl
        def build_command(self):
            return Command(["-P", __file__, "cli"])

        @hookimpl
        def map_event(self, frame):
            figures.update(frame)
            return [End()]

    with subprocess.Popen([sys.executable, "-P", __file__, "serve"], stdout=subprocess.PIPE, text=True) as upstream:
        try:
            address = upstream.stdout.readline().strip()
            options = {"endpoint": {"url": f"http://{address}", "key": "sk-for-the-benchmark"}, "budget": {"cost": 9}}
            result = hagicode.sync.run("timer", "Go.", model=MODEL, env={"DIRECT": address}, plugins=[Cli()], **options)
        finally:
            upstream.kill()
    assert result.usage.input_tokens == len(CASES) * ROUNDS + 10 and result.usage.cost
    for name, (first, whole) in figures.items():
        verdict = f"target: under {TARGET_MS}{', MISSED' * (whole >= TARGET_MS)}" if name in CASES else "no target"
        print(f"{name}: {first:+.2f} ms to the first delta, {whole:+.2f} ms to the end ({verdict})")
    return any(max(figures[name]) >= TARGET_MS for name in CASES)


if __name__ == "__main__":
    sys.exit({"serve": serve, "cli": act_as_cli, "main": main}[sys.argv[-1] if sys.argv[1:] else "main"]())
