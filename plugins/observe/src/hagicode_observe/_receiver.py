"""The hook receiver: `SOCKET AGENT [PAYLOAD]` passes the payload, or else stdin, to the socket.

The agent waits for it, so it runs as a script in a bare interpreter and imports only what is built in.
"""

import _socket
import os
import select
import sys

_PATIENCE_SECONDS = 0.25


def _read_input() -> bytes:
    chunks = []
    while select.select([0], [], [], _PATIENCE_SECONDS)[0] and (chunk := os.read(0, 1 << 16)):
        chunks.append(chunk)
    return b"".join(chunks)


if __name__ == "__main__":
    try:
        address, agent, *rest = sys.argv[1:]
        payload = os.fsencode(rest[-1]) if rest else _read_input()
        connection = _socket.socket(_socket.AF_UNIX)
        connection.settimeout(_PATIENCE_SECONDS)
        connection.connect(address)
        connection.sendall(agent.encode() + b"\n" + payload)
    finally:
        os._exit(0)  # Whatever went wrong, the agent must not hear of it.
