"""What `endpoint` takes, and what reaches the CLI's process."""

import contextlib
import subprocess
import sys
import traceback

import httpx
import pytest

import hagicode
from hagicode import InvalidOption, Unsupported
from hagicode.plugin import Pointing, Routing, hookimpl
from hagicode_gateway import Endpoint
from hagicode_testing import Recorder

pytestmark = pytest.mark.anyio

URL, KEY = "https://models.example", "sk-never-to-be-shown"


@pytest.mark.parametrize(
    ("endpoint", "words"),
    [
        ({"url": URL, "key": f"{KEY}\n"}, "line break"),
        ({"url": URL, "key": f"{KEY}\r\nX-More: 1"}, "line break"),
        ({"url": URL, "key": f"\ufeff{KEY}"}, "outside ASCII"),
        ({"url": URL, "key": ""}, "empty"),
        ({"url": URL, "key": None}, "empty"),
        ({"url": f"https://me:{KEY}@models.example", "key": KEY}, "holds a login"),
        ({"url": f"{URL}?key={KEY}", "key": KEY}, "query"),
        ({"url": KEY, "key": URL}, "http or https"),
        ({"url": f"https://me:{KEY}", "key": KEY}, "http or https"),
        ({"url": "ftp://models.example", "key": KEY}, "http or https"),
        ({"url": URL, "key": KEY, "api": KEY}, "anthropic, chat, responses, gemini"),
        ({"url": URL}, "needs `url` and `key`"),
        ({"url": URL, "key": KEY, KEY: 1}, "nothing else"),
        (KEY, "mapping"),
    ],
)
def test_a_bad_value_is_named_without_the_key(stand_in, endpoint, words):
    with pytest.raises(InvalidOption, match=words) as refusal:
        hagicode.open_session("stand-in", **stand_in.options(endpoint=endpoint))
    assert KEY not in "".join(traceback.format_exception(refusal.value))


def test_the_typed_value():
    endpoint = Endpoint(f" {URL}/v1/ ", KEY, "Chat")
    assert endpoint == Endpoint(f"{URL}/v1", KEY, "chat") != Endpoint(f"{URL}/v1", "another", "chat")
    assert KEY not in repr(endpoint)


async def test_what_a_provider_cannot_do_is_refused_by_name(stand_in):
    with pytest.raises(Unsupported, match=r"`endpoint`.*running server"):
        await hagicode.run("stand-in", "Go.", **stand_in.options(model="attached"))
    stand_in.declare(routing=Routing(["chat"], stand_in.point))
    with pytest.raises(Unsupported, match=r"`endpoint`.*It speaks: chat"):
        hagicode.open_session("stand-in", **stand_in.options(api="gemini"))
    stand_in.declare(routing=None)
    with pytest.raises(Unsupported, match="`endpoint`"):
        hagicode.open_session("stand-in", **stand_in.options())


async def test_the_process_gets_the_placeholder_and_no_login(stand_in, monkeypatch):
    for name, value in {"OWN_LOGIN": "mine", "MODEL_KEY": "mine", "INHERITED": stand_in.key, "KEPT": "1"}.items():
        monkeypatch.setenv(name, value)
    spawns = []

    class Outermost:
        @hookimpl(trylast=True)
        def wrap_launch(self):
            return lambda spawn: spawns.append(spawn) or contextlib.nullcontext(spawn)

    env = {"GIVEN": f"Bearer {stand_in.key}", "NO_PROXY": "intranet"}
    async with stand_in.session(env=env, plugins=[Outermost()]):
        assert stand_in.settings.read_text() == stand_in.route.url
    assert stand_in.env["MODEL_KEY"] == stand_in.route.key and stand_in.env["KEPT"] == "1"
    assert {"OWN_LOGIN", "INHERITED", "GIVEN"}.isdisjoint(stand_in.env)
    assert stand_in.env["NO_PROXY"] == "intranet,127.0.0.1"
    assert stand_in.route.api == "chat" and spawns[0].argv[-1] == "--pointed"
    assert list(spawns[0].ports_out) == [httpx.URL(stand_in.route.url).port]
    for options in (stand_in.pointed_with, stand_in.built_with):
        assert options.plugin_options["endpoint"].key == stand_in.route.key and options.env["GIVEN"] is None


async def test_the_key_is_not_put_in_arguments(stand_in):
    stand_in.declare(routing=Routing(["chat"], lambda *_: Pointing()))
    with pytest.raises(InvalidOption, match="arguments") as refusal:
        await hagicode.run("stand-in", "Go.", **stand_in.options(extra_args=[f"--key={stand_in.key}"]))
    assert stand_in.key not in str(refusal.value)


async def test_a_provider_cannot_write_outside_its_folder(stand_in):
    stand_in.declare(routing=Routing(["chat"], lambda *_: Pointing(files={"../elsewhere": ""})))
    with pytest.raises(InvalidOption, match="outside its folder"):
        await hagicode.run("stand-in", "Go.", **stand_in.options())


async def test_a_recording_has_no_key(stand_in, tmp_path):
    async with stand_in.session(env={"GIVEN": stand_in.key}, plugins=[Recorder(tmp_path / "recording")]):
        pass
    recorded = (tmp_path / "recording").read_text()
    assert "MODEL_KEY" in recorded and stand_in.key not in recorded


def test_the_libraries_are_loaded_only_when_needed():
    code = "import sys, hagicode_gateway._plugin; print({'httpx', 'genai_prices'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"
