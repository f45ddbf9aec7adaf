"""The MCP server that a CLI starts: it only joins its stdio to the host. A script, on the standard library alone."""

import contextlib
import os
import socket
import sys
import threading


def _forward_input(host: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(sys.stdin.fileno(), 65536):
            host.sendall(data)
        host.shutdown(socket.SHUT_WR)


def _relay(address: str, token: str) -> None:
    name, _, port = address.rpartition(":")
    with socket.create_connection((name, int(port))) as host, contextlib.suppress(OSError):
        host.sendall(token.encode() + b"\n")
        threading.Thread(target=_forward_input, args=(host,), daemon=True).start()
        while data := host.recv(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _relay(sys.argv[1], os.environ["HAGICODE_TOOLS_TOKEN"])
