"""What a confined command can reach. Every server here is the test's own, on loopback."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.anyio

THROUGH_THE_PROXY = """
import os, socket
proxy = socket.create_connection(("127.0.0.1", int(os.environ["https_proxy"].rpartition(":")[2])))
proxy.sendall({request!r})
print(*proxy.makefile().read().split())
"""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"served")


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.port = [], server.server_port
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def lookups(monkeypatch):
    """Every name leads to loopback, so nothing leaves the machine."""
    asked, resolve = [], socket.getaddrinfo

    def to_loopback(host, *others, **keywords):
        asked.append(host)
        return resolve("127.0.0.1", *others, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    return asked


async def tunnel(machine, authority, hosts):
    request = f"CONNECT {authority} HTTP/1.1\r\nHost: x\r\n\r\nGET /page HTTP/1.0\r\n\r\n".encode()
    return await machine.python(THROUGH_THE_PROXY.format(request=request), {"hosts": hosts})


async def test_a_server_of_the_host(machine, confined, server):
    code = f"import socket; socket.create_connection(('127.0.0.1', {server.port})); print('reached')"
    assert (await machine.python(code, confined) == "reached") != confined


@pytest.mark.parametrize("place", ["abstract", "workspace", "granted", "elsewhere"])
async def test_a_unix_socket_of_the_host(machine, confined, place, monkeypatch):
    (granted := machine.home / "granted").mkdir()
    folder = {"workspace": machine.project, "granted": granted}.get(place, machine.home)
    address = f"\0{machine.home}"[:100] if place == "abstract" else str(folder / "s")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r}); print('reached')"
        assert (await machine.python(code, confined and {"read": [granted]}) == "reached") != confined


async def test_a_listed_port_of_the_host(machine, server):
    code = f"from urllib.request import urlopen; print(urlopen('http://localhost:{server.port}/page').read())"
    assert await machine.python(code, {"hosts": [f"localhost:{server.port}"]}) == "b'served'"


@pytest.mark.parametrize("name", ["docs.site.test", "DOCS.Site.test."])
async def test_a_listed_name_is_resolved_once(machine, server, lookups, name):
    hosts = [f"*.site.test:{server.port}", f"127.0.0.1:{server.port}"]
    assert (await tunnel(machine, f"{name}:{server.port}", hosts)).endswith("served")
    assert (lookups, machine.warnings) == ([b"docs.site.test"], [])


async def test_plain_http_goes_through_the_proxy_too(machine, server, lookups):
    request = f"GET http://site.test:{server.port}/page?a=b HTTP/1.1\r\nHost: other.test\r\n\r\n".encode()
    hosts = [f"site.test:{server.port}", f"127.0.0.1:{server.port}"]
    assert (await machine.python(THROUGH_THE_PROXY.format(request=request), {"hosts": hosts})).endswith("served")
    assert server.paths == ["/page?a=b"]


async def test_a_refusal_names_the_host_to_add(machine, server, lookups):
    assert " 403 " in await tunnel(machine, "other.test:443", ["site.test"])
    assert "add 'other.test' to `hosts`" in machine.warnings[0] and lookups == []


async def test_a_listed_name_that_leads_to_a_private_address(machine, server, lookups):
    assert " 403 " in await tunnel(machine, f"site.test:{server.port}", [f"site.test:{server.port}"])
    assert f"add '127.0.0.1:{server.port}'" in machine.warnings[0] and server.paths == []


@pytest.mark.parametrize(
    "name", ["other.test\0.site.test", "other.test#.site.test", "a.site.test@other.test", "xsite.test", "127.1"]
)
async def test_a_name_that_only_looks_listed(machine, server, lookups, name):
    answer = await tunnel(machine, f"{name}:{server.port}", [f"*.site.test:{server.port}", f"127.0.0.1:{server.port}"])
    assert answer.split()[1] in ("400", "403") and (lookups, server.paths) == ([], [])
