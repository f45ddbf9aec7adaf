import contextlib
import gzip
import logging
import ssl
import time
from datetime import UTC, datetime

import pytest
import trustme

from hagicode import InvalidOption
from hagicode_skills import (
    AccessDenied,
    InvalidResponse,
    InvalidSkill,
    NotFound,
    RateLimited,
    RequestFailed,
    RequestTimeout,
    Settings,
    open_client,
)

pytestmark = pytest.mark.anyio
both_loops = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
REPOSITORY = "/api/repos/acme/tools"
TOKEN = "dummy-token-123"


def redirect(url):
    return 302, {"Location": url}, b""


@both_loops
async def test_passing_failures_are_retried(server, client):
    server.on("/search", lambda request: None, (429, {"Retry-After": "0"}, b""), {"skills": []})
    assert await client.search("x") == []
    assert len(server.requests) == 3


async def test_retries_are_bounded(server):
    server.on("/search", (503, {}, b""))
    async with open_client(Settings(retries=1)) as client:
        with pytest.raises(RequestFailed, match="503") as caught:
            await client.search("x")
    assert (caught.value.status, len(server.requests)) == (503, 2)


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ((400, {}, b""), RequestFailed),
        ((401, {}, b""), AccessDenied),
        ((403, {}, b""), AccessDenied),
        ((404, {}, b""), NotFound),
        ((429, {"Retry-After": "3600"}, b""), RateLimited),
        ((429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, b""), RateLimited),
        ((403, {}, {"message": "You have exceeded a secondary rate limit"}), RateLimited),
        (b"<html>", InvalidResponse),
        ({"error": "x"}, InvalidResponse),
        ((200, {"Content-Length": 2**30}, b""), InvalidResponse),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b'{"skills": []}' + b" " * 2**24, 1)), InvalidResponse),
        (redirect("ftp://127.0.0.1/"), InvalidResponse),
    ],
)
async def test_lasting_failures_are_typed_and_not_retried(server, client, answer, error):
    server.on("/search", answer)
    with pytest.raises(error, match="/search") as caught:
        await client.search("x")
    assert error is InvalidResponse or type(caught.value) is error
    assert len(server.requests) == 1


@both_loops
async def test_the_deadline_holds_against_a_server_that_drips(server):
    def drip(request):
        request.send_response(200)
        request.end_headers()
        with contextlib.suppress(OSError):
            for _ in range(200):
                request.wfile.write(b" ")
                time.sleep(0.05)

    server.on("/search", drip)
    async with open_client(Settings(timeout=0.2)) as client:
        with pytest.raises(RequestTimeout, match=r"0\.2 s"):
            await client.search("x")


async def test_a_redirect_loop_ends(server, client):
    server.on("/search", redirect("/search"))
    with pytest.raises(InvalidResponse, match="redirects more"):
        await client.search("x")


async def test_githubs_rate_limit_says_when_and_how(server, client):
    server.on(REPOSITORY, (403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 4102444800}, b""))
    with pytest.raises(RateLimited, match=r"2100-01-01.*GITHUB_TOKEN") as caught:
        await client.repository("acme/tools")
    assert caught.value.retry_at == datetime(2100, 1, 1, tzinfo=UTC)


async def test_the_token_follows_a_redirect_only_within_the_api(server, serve):
    other = serve()
    server.on(REPOSITORY, redirect("/api/repositories/1"))
    server.on("/api/repositories/1", redirect(f"{other.url}/api/x"))
    other.on("/api/x", redirect(f"{server.url}/api/back"))
    server.on("/api/back", {"private": True})
    server.on("/api/repos/acme/other", redirect("/apis"))
    server.on("/apis", {"private": True})
    async with open_client(Settings(github_token=TOKEN)) as client:
        await client.repository("acme/tools")
        await client.repository("acme/other")
    carried = [request.path for request in server.requests + other.requests if TOKEN in str(request.headers)]
    assert carried == [REPOSITORY, "/api/repositories/1", "/api/repos/acme/other"]


async def test_a_site_cannot_borrow_the_token(server, install, manifest, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    server.publish(manifest(), url="/api/file")
    server.on("/api/file", manifest())
    await install()
    assert not any(TOKEN in str(request.headers) for request in server.requests)


async def test_secrets_stay_out_of_errors_and_logs(server, caplog):
    caplog.set_level(logging.DEBUG)
    server.on(REPOSITORY, (401, {}, {"message": f"Bad credentials {TOKEN}"}))
    settings = Settings(github_token=f"{TOKEN}\r\n")
    async with open_client(settings) as client:
        with pytest.raises(AccessDenied, match="Bad credentials") as denied:
            await client.repository("acme/tools")
        with pytest.raises(InvalidOption, match="password") as password:
            await client.discover(server.url.replace("//", f"//me:{TOKEN}@"))
    with pytest.raises(InvalidOption, match="token") as malformed:
        Settings(github_token=f"{TOKEN}\nX: y")
    assert TOKEN not in f"{denied.value} {password.value} {malformed.value} {settings} {caplog.text}"


async def test_https_is_verified_and_never_given_up(server, serve, install, manifest, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    secure = serve(tls)
    secure.publish(manifest(), url=f"{server.url}/skill")
    async with open_client(Settings(retries=0)) as client:
        with pytest.raises(RequestFailed, match="CERTIFICATE_VERIFY_FAILED"):
            await client.discover(secure.url)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with pytest.raises(InvalidSkill, match="https to http"):
        await install(secure.url)
    secure.publish(manifest(), url="/moved")
    secure.on("/moved", redirect(f"{server.url}/skill"))
    with pytest.raises(InvalidResponse, match="https to http"):
        await install(secure.url)
    assert server.requests == []
    secure.publish(manifest())
    assert (await install(secure.url.removeprefix("https://"))).source == secure.url


@pytest.mark.parametrize("wrong", [{"timeout": 0}, {"retries": -1}, {"search_url": "nonsense"}])
def test_bad_settings_are_named(wrong):
    with pytest.raises(InvalidOption, match=next(iter(wrong))):
        Settings(**wrong)


def test_another_github_does_not_use_the_public_file_host(server, monkeypatch):
    monkeypatch.delenv("HAGICODE_SKILLS_GITHUB_RAW_URL")
    monkeypatch.delenv("HAGICODE_SKILLS_GITHUB_API_URL")
    monkeypatch.setenv("GITHUB_API_URL", f"{server.url}/api/v3")
    assert (Settings().github_api_url, Settings().github_raw_url) == (f"{server.url}/api/v3", None)
