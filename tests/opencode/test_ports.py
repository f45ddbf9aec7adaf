"""The port of a started server."""

import contextlib
import socket
import time

import pytest

from hagicode import InvalidOption
from hagicode.plugin import hookimpl

pytestmark = pytest.mark.anyio


class PortWatcher:
    """Notes the port of each launch. With `sockets`, it takes the first one before the server can."""

    def __init__(self, sockets=None):
        self.ports, self._sockets = [], sockets

    @hookimpl
    def tap_wire(self, launch):
        self.ports.append(int(launch.argv[launch.argv.index("--port") + 1]))
        if self._sockets and len(self.ports) == 1:
            self._sockets.enter_context(socket.create_server(("127.0.0.1", self.ports[0])))


class BothLines:
    provider = "opencode"

    async def test_random_port(self, agent):
        async with agent.session(plugins=[watcher := PortWatcher()]):
            [port] = watcher.ports
            assert port not in (0, 4096)
            if agent.is_real:
                socket.create_connection(("127.0.0.1", port)).close()

    async def test_random_port_taken_meanwhile(self, agent):
        with contextlib.ExitStack() as sockets:
            result = await agent.run("Ping.", plugins=[watcher := PortWatcher(sockets)])
        assert (result.text, watcher.ports[1:]) == ("pong", [0])

    async def test_taken_port(self, agent):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port, watcher, began = taken.getsockname()[1], PortWatcher(), time.monotonic()
            with pytest.raises(InvalidOption, match="probably in use"):
                await agent.run("Never sent.", port=port, plugins=[watcher])
            assert time.monotonic() - began < 20 and watcher.ports == [port]


class TestLine2(BothLines):
    command = "opencode"


class TestLine1(BothLines):
    command = "opencode1"
