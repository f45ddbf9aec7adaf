"""What passes the gateway, in each direction."""

import gzip
import json
import logging
import socket
import ssl
import threading

import anyio
import httpx
import pytest
import trustme

from hagicode import InvalidOption

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("api", "name", "form"),
    [("anthropic", "x-api-key", "{}"), ("responses", "authorization", "Bearer {}"), ("gemini", "x-goog-api-key", "{}")],
)
async def test_the_upstream_gets_the_real_key_and_no_other(stand_in, upstream, api, name, form):
    logins = ["x-api-key", "api-key", "cookie", "proxy-authorization", "x-corp-pass", "openai-organization"]
    upstream.reply({}, headers={"Set-Cookie": "visit=the-users-own", "Request-Id": "r1"})
    async with stand_in.session(api=api) as client:
        client.headers.update({**dict.fromkeys(logins, "the-users-own"), "anthropic-beta": "new"})
        response = await stand_in.call()
        await stand_in.call()
    assert response.headers["request-id"] == "r1" and "set-cookie" not in response.headers
    for request in upstream.requests:
        assert request.headers[name] == form.format(stand_in.key) and request.headers["anthropic-beta"] == "new"
        assert "the-users-own" not in repr(request) and stand_in.route.key not in repr(request)
    assert upstream.requests[0].body == response.request.content


async def test_only_the_placeholder_opens_it(stand_in, upstream):
    async with stand_in.session():
        earlier = stand_in.route
    with pytest.raises(OSError):
        await anyio.connect_tcp("127.0.0.1", httpx.URL(earlier.url).port)
    async with stand_in.session(api="gemini") as client:
        del client.headers["authorization"]

        async def statuses(key):
            ways = [{"headers": {name: key.encode()}} for name in ("x-api-key", "x-goog-api-key", "api-key")]
            ways += [{"headers": {"authorization": f"bearer {key}".strip().encode()}}, {"params": {"key": key}}]
            return {(await client.get("/v1beta/models", **way)).status_code for way in ways}

        for wrong in ("", "é", earlier.key, stand_in.route.key[:-1], stand_in.key):
            assert await statuses(wrong) == {401}
        assert upstream.requests == []
        assert await statuses(stand_in.route.key) == {200}
    assert {request.path for request in upstream.requests} == {"/v1beta/models"}


@pytest.mark.parametrize(
    ("api", "base", "asked", "sent"),
    [
        ("chat", "", "/chat/completions", "/v1/chat/completions"),
        ("chat", "/v1/", "/v1/chat/completions?api_key=mine", "/v1/chat/completions"),
        ("chat", "/v1beta/openai", "/v1/chat/completions", "/v1beta/openai/chat/completions"),
        ("responses", "/openai", "/v1/responses/compact", "/openai/v1/responses/compact"),
        ("anthropic", "/api/v1", "/v1/messages?beta=true", "/api/v1/messages?beta=true"),
        ("anthropic", "/v1/team/claude", "/v1/messages/count_tokens", "/v1/team/claude/v1/messages/count_tokens"),
        ("gemini", "", "/v1beta/models/a/b:generateContent?fields=x", "/v1beta/models/a/b:generateContent"),
        (
            "gemini",
            "/v1",
            "/v1beta/models/b:streamGenerateContent?alt=sse",
            "/v1/models/b:streamGenerateContent?alt=sse",
        ),
    ],
)
async def test_the_address(stand_in, upstream, api, base, asked, sent):
    async with stand_in.session(api=api, url=upstream.url + base) as client:
        await client.post(asked, json={})
    assert [request.path for request in upstream.requests] == [sent]


async def test_only_model_calls_pass(stand_in, upstream, new_upstream):
    other = new_upstream()
    lines = [
        *(f"POST {path}" for path in ("/v1/files", "/v1/batches", "/v1/embeddings", "/v1/keys", "/v1/messages", "/")),
        *("GET /v1/chat/completions", "DELETE /v1/models/tuned", "GET /v1/responses/resp_1", "HEAD /", "OPTIONS *"),
        *("GET /v1/models/..", "GET /v1/models/../keys", "GET /v1/models/%2e%2e%2fkeys", r"GET /v1/models/a\..\.."),
        *("POST /../v1/responses", "POST /v1/responses/../files", "POST /v1/responses;/x", "POST /v1/responses#"),
        f"POST {other.url}/v1/responses",
        f"POST {other.url.removeprefix('http:')}/v1/responses",
        f"CONNECT {other.url.removeprefix('http://')}",
    ]
    async with stand_in.session(url=f"{upstream.url}/base"):
        head = f"Host: {other.url[7:]}\r\nx-api-key: {stand_in.route.key}\r\nConnection: close\r\nContent-Length: 2"
        for line in [*lines, "POST /v1/responses"]:
            assert upstream.requests == []
            reply = await stand_in.raw(f"{line} HTTP/1.1\r\n{head}\r\n\r\n{{}}".encode())
            assert reply.startswith(b"HTTP/1.1 404" if line in lines else b"HTTP/1.1 200"), line
    assert other.requests == [] and upstream.requests[0].headers["host"] == upstream.url[7:]


async def test_requests_that_cannot_be_read_are_refused(stand_in, upstream):
    async with stand_in.session(api="responses") as client:

        async def status(content, **headers):
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            return (await client.post("/v1/responses", content=content, headers=headers)).status_code

        async def endless():
            for _ in range(65):
                yield bytes(2**20)

        assert [await status(body) for body in (b"", b"[]", b"\xff", b'{"background": true}')] == [400] * 4
        assert await status(b"{}", content_encoding="gzip") == 400
        assert await status(b"{}", content_encoding="zstd") == 415
        assert await status(gzip.compress(bytes(65 * 2**20), 1), content_encoding="gzip") == 413
        assert await status(endless()) == 413
        head = f"POST /v1/responses HTTP/1.1\r\nHost: a\r\nx-api-key: {stand_in.route.key}\r\n"
        assert b" 413 " in await stand_in.raw(f"{head}Content-Length: {2**40}\r\n\r\n".encode())
        assert await stand_in.raw(b"\x16\x03\x01 no HTTP\r\n\r\n") == b""
        upgrade = await client.get("/v1/responses", headers={"connection": "Upgrade", "upgrade": "websocket"})
        assert upgrade.status_code == 426 and upstream.requests == []
        clipped = rb'{"input": "half of an emoji: \ud83d"}'
        assert await status(gzip.compress(clipped), content_encoding="gzip") == 200
    assert upstream.requests[0].body == clipped and "content-encoding" not in upstream.requests[0].headers


async def test_a_redirect_is_neither_followed_nor_handed_on(stand_in, upstream, new_upstream):
    other = new_upstream()
    upstream.reply({}, status=307, headers={"Location": f"{other.url}/v1/chat/completions"})
    async with stand_in.one_turn():
        response = await stand_in.call()
    assert response.status_code == 502 and "location" not in response.headers and other.requests == []
    assert "redirect (307)" in response.json()["error"]["message"] and "redirect" in stand_in.notices[0]


async def test_the_key_is_masked_in_replies_and_logs(stand_in, upstream, caplog):
    key = stand_in.key
    caplog.set_level(logging.DEBUG)
    text = f"Wrong key: {key}, or {key.replace('/', chr(92) + '/')}. Keys start with sk-re".encode()

    @upstream.play
    def _(handler):
        handler.begin(401, {"X-Got": f"Bearer {key}"}, phrase=key)
        for byte in text:
            handler.write(bytes([byte]))
        handler.write(b"")

    upstream.reply(gzip.compress(text), headers={"Content-Encoding": "gzip"})
    upstream.reply(text)
    upstream.reply(text, headers={"Content-Encoding": "unheard-of"})
    async with stand_in.session() as client:
        split, packed, listed = await stand_in.call(), await stand_in.call(), await client.get("/v1/models")
        unreadable = await stand_in.call()
    assert split.text == packed.text == listed.text == "Wrong key: <secret>, or <secret>. Keys start with sk-re"
    assert (split.status_code, split.reason_phrase, split.headers["x-got"]) == (401, "Unauthorized", "Bearer <secret>")
    assert unreadable.status_code == 502 and key not in unreadable.text
    assert "X-Got" in caplog.text and key not in caplog.text


async def test_a_word_for_a_server_without_keys_stays_in_the_text(stand_in, upstream):
    upstream.reply(b"Run ollama.")
    async with stand_in.session(endpoint={"url": upstream.url, "key": "ollama"}):
        assert (await stand_in.call()).text == "Run ollama."


@pytest.mark.parametrize("asks_for_usage", [True, False])
async def test_no_delta_waits_for_the_next(stand_in, upstream, asks_for_usage):
    events = [{"choices": [{"delta": {"content": text}}]} for text in ("One", stand_in.key[:9], "s")]
    arrived = threading.Semaphore(0)

    @upstream.play
    def _(handler):
        handler.begin()
        for event in events:
            handler.write(event)
            arrived.acquire(timeout=30)
        handler.write(b"")

    how = {"stream": True, "stream_options": {"include_usage": asks_for_usage}}
    async with stand_in.session(), stand_in.streaming(**how) as pieces:
        for event in events:
            assert await anext(pieces) == f"data: {json.dumps(event)}\n\n".encode()
            arrived.release()


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_broken_reply_stays_broken(stand_in, upstream):
    upstream.stream({"choices": []}, ends=False)
    async with stand_in.session():
        with pytest.raises(httpx.RemoteProtocolError):
            await stand_in.call()
        assert (await stand_in.call()).status_code == 200


@pytest.mark.parametrize("has_begun", [True, False])
@pytest.mark.parametrize("ending", ["hang up", "interrupt", "close"])
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_call_that_is_not_wanted_ends_upstream(stand_in, upstream, has_begun, ending):
    upstream.play(lambda handler: (has_begun and handler.begin(), handler.wait_for_hang_up()))
    async with anyio.create_task_group() as tasks, httpx.AsyncClient(verify=False) as client:
        calling = anyio.CancelScope()

        async def call():
            with calling, pytest.raises(httpx.HTTPError):
                (await client.send(stand_in.request())).raise_for_status()

        async with stand_in.one_turn():
            tasks.start_soon(call)
            await upstream.until(lambda: upstream.requests)
            if ending == "hang up":
                calling.cancel()
            elif ending == "interrupt":
                await stand_in.opened.interrupt()
            if ending != "close":
                await upstream.until(upstream.hung_up.is_set)
        await upstream.until(upstream.hung_up.is_set)


async def test_an_upstream_that_is_down(stand_in):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        async with stand_in.one_turn(url=url, budget={"tokens": 1}):
            responses = [await stand_in.call() for _ in range(2)]
    assert [(each.status_code, each.headers["x-should-retry"]) for each in responses] == [(502, "true")] * 2
    assert [f"endpoint {url} failed" in notice for notice in stand_in.notices] == [True]


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_the_hosts_certificates_count(stand_in, new_upstream, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    secure = new_upstream(tls)
    async with stand_in.session(url=secure.url):
        refused = await stand_in.call()
    assert (refused.status_code, refused.headers["x-should-retry"]) == (502, "false")
    assert "certificate" in refused.text and "SSL_CERT_FILE" in refused.text and secure.requests == []

    monkeypatch.setenv("SSL_CERT_FILE", str(file := tmp_path / "authority.pem"))
    with pytest.raises(InvalidOption, match="SSL_CERT_FILE"):
        async with stand_in.session(url=secure.url):
            pass
    authority.cert_pem.write_to_path(file)
    for _ in range(2):
        async with stand_in.session(url=secure.url):
            assert (await stand_in.call()).status_code == 200
        file.unlink(missing_ok=True)  # The second process does not load it again.


async def test_the_hosts_proxy_counts(stand_in, upstream, new_upstream, monkeypatch):
    proxy = new_upstream()
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    async with stand_in.session():
        await stand_in.call()
    assert [request.path for request in proxy.requests] == [f"{upstream.url}/v1/chat/completions"]
    assert stand_in.env["NO_PROXY"] == "127.0.0.1"
    monkeypatch.setenv("HTTP_PROXY", "gopher://me:proxy-password@127.0.0.1")
    with pytest.raises(InvalidOption, match="proxy settings") as refusal:
        async with stand_in.session():
            pass
    assert "proxy-password" not in str(refusal.value)
