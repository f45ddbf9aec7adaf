"""Acts as a CLI that serves HTTP, by playing one process of a transcript. A script, like `_player`."""

import contextlib
import json
import os
import queue
import re
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote

if TYPE_CHECKING or __package__:
    from hagicode_testing._player import Player
else:
    sys.path.append(os.path.dirname(__file__))
    from _player import Player

_ADDRESS = re.compile(r"(?<=://)(127\.0\.0\.1|localhost):\d+")


def _read_request(connection: socket.socket) -> dict[str, Any]:
    with connection.makefile("rb") as file:
        method, target, _ = file.readline().decode().split()
        lines = iter(lambda: file.readline().strip().lower(), b"")
        headers = {name: value for name, _, value in (line.partition(b":") for line in lines)}
        raw = file.read(int(headers.get(b"content-length", 0)))
    path, _, query = target.partition("?")
    body = raw.decode(errors="replace") or None
    with contextlib.suppress(ValueError):
        body = json.loads(raw)
    return {"method": method, "path": unquote(path), "query": dict(parse_qsl(query, True)), "body": body}


class HttpPlayer(Player):
    """Requests take the place of stdin, and frames go out on the event stream that was opened last."""

    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.requests: queue.SimpleQueue[tuple[socket.socket, dict[str, Any]] | None] = queue.SimpleQueue()
        self.waiting: dict[object, socket.socket] = {}
        self.latest: socket.socket | None = None
        self.stream: socket.socket | None = None
        # The id only pairs a response with its request; it is not on the wire.
        self.ids = {i: entry["data"].pop("id") for i, entry in enumerate(self.entries) if entry["dir"] == "request"}

    def _accept(self) -> None:
        while True:
            connection, _ = self.listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._receive, args=(connection,), daemon=True).start()

    def _receive(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError, ValueError):  # The host gave up before it had sent the request.
            self.requests.put((connection, _read_request(connection)))

    def _await_the_end_of_stdin(self) -> None:
        while os.read(0, 4096):
            pass
        self.requests.put(None)

    def _read_frames(self) -> Iterator[Any]:
        while arrival := self.requests.get():
            self.latest, request = arrival
            yield request

    def note_received(self, position: int) -> None:
        super().note_received(position)
        assert self.latest is not None
        self.waiting[self.ids[position]] = self.latest

    def send(self, connection: socket.socket, data: bytes) -> None:
        size = self.job["chunk"] or len(data)
        with contextlib.suppress(OSError):  # A host may drop a connection whenever it likes.
            for start in range(0, len(data), size):
                connection.sendall(data[start : start + size])

    def say(self, frame: Any) -> None:
        if self.stream is None:
            self.fail("the recording has a frame before any event stream")
        self.send(self.stream, b"data: %s\n\n" % json.dumps(frame, ensure_ascii=False).encode(errors="replace"))

    def respond(self, response: dict[str, Any]) -> None:
        connection = self.waiting.pop(response["id"])
        head = b"HTTP/1.1 %d Replayed\r\nConnection: close\r\n" % response["status"]
        if response.get("stream"):
            self.stream = connection
            return self.send(connection, head + b"Content-Type: text/event-stream\r\n\r\n")
        body = b"" if response.get("body") is None else json.dumps(response["body"]).encode()
        self.send(connection, head + b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
        connection.close()

    def strike(self) -> None:
        if self.job["fault"] == "die":
            super().strike()
        if self.job["fault"] == "drop" and self.stream is not None:
            self.stream.close()
        for _ in self.incoming:
            pass
        sys.exit()

    def play(self, position: int) -> None:
        direction, data = self.entries[position]["dir"], self.entries[position].get("data")
        if direction == "response":
            self.respond(self.matcher.filled(data))
        elif direction == "noise":
            self.write(_ADDRESS.sub(self.address, self.matcher.filled(data)).encode() + b"\n")
        elif direction == "request" and position not in self.received and self._is_cut_off(position):
            # The recorded host was closing as it sent this, so the present one may or may not get it out.
            for request in self.incoming:
                self.match(position, request)
        elif direction == "exit" and self.ids:
            self.expect_end()  # A server is stopped, whatever code that gives.
        else:
            super().play(position)

    def _is_cut_off(self, position: int) -> bool:
        return all(entry["dir"] in ("request", "err", "exit") for entry in self.entries[position:])

    def run(self, arguments: list[str]) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self.requests.put(None))
        for task in (self._accept, self._await_the_end_of_stdin):
            threading.Thread(target=task, daemon=True).start()
        if self.job["attached"]:
            print(f"http://{self.address}", flush=True)
            arguments = self.matcher.filled(self.entries[0]["data"]["args"])
        super().run(arguments)


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as job_file:
        HttpPlayer(json.load(job_file)).run(sys.argv[2:])
