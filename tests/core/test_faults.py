import json
import logging
import os
import tempfile
import time

import attrs
import pytest

import hagicode
import hagicode.plugin
from hagicode import Notice, TextDelta, ToolResult, TurnFailed, Unrecognized

pytestmark = pytest.mark.anyio

MIB = 1024 * 1024
BIG = """send(type='call', id='c')
head, tail = b'{"type":"result","id":"c","output":"', b'"}'
raw(head + b'x' * (SIZE - len(head + tail)) + tail + b'\\n')"""


async def failure_of(code, **options):
    started = time.monotonic()
    with pytest.raises(TurnFailed) as failure:
        await hagicode.run("stand-in", code, **options)
    assert time.monotonic() - started < 2 + 2
    return failure.value.result.error


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_frame_of_64_mib_passes(events, anyio_backend):
    (result,) = [event for event in await events(BIG.replace("SIZE", str(64 * MIB))) if isinstance(event, ToolResult)]
    assert 64 * MIB - 40 < len(result.output) < 64 * MIB and not result.is_error


@pytest.mark.parametrize(
    "code", [BIG.replace("SIZE", str(64 * MIB + 1)), "while True: raw(b'x' * 2**20)"], ids=["one", "endless"]
)
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_larger_frame_fails_as_protocol_and_the_process_is_replaced(code, events, anyio_backend):
    async with hagicode.open_session("stand-in") as session:
        pid = (await session.run("say(os.getpid())")).text
        error = (await events(code, session))[-1].result.error
        assert error.kind == "protocol" and "64 MiB" in error.message
        assert (await session.run("say(os.getpid())")).text != pid


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ('{"type":"text","text":"a\u2028b\x85c"}'.encode(), "a\u2028b\x85c"),
        (b'{"type":"text","text":"a\xff\xfeb"}', "a\ufffd\ufffdb"),
        (rb'{"type":"text","text":"\ud83d \udc00 \uD83D\uDE00 \\ud83d"}', "\ufffd \ufffd 😀 \\ud83d"),
        (b'\xef\xbb\xbf {"type":"text","text":"saved on Windows"}\r', "saved on Windows"),
        (b'{"type":"text","text":"deep [","x":' + b"[" * 5000 + b"]" * 5000 + b"}", "deep ["),
    ],
    ids=["u2028", "bad-utf8", "surrogates", "bom-crlf", "nesting"],
)
async def test_awkward_frames_arrive_as_printable_text(events, line, text):
    got = await events(f"raw({line!r} + b'\\n')")
    assert got[1:-1] == [TextDelta(text)] and got[-1].result.text.encode()


async def test_noise_and_unknown_frames_are_reported_and_the_turn_goes_on(events):
    noise = [b"{not json", b'{"type":"end"} trailing', b"[" * 5000, b"\x1b[2Jwarning", b"9" * 5000]
    nested = '{"type":"new","x":' + "[" * 500 + "]" * 500 + "}"
    code = f"for line in {noise}: raw(line + b'\\n\\n')\nraw(b'{nested}\\n[1]\\n'); say('after')"
    got = await events(code, env={"AT_START": "raw(b'Welcome!\\n')"})
    notices = [event.message for event in got if isinstance(event, Notice)]
    assert len(notices) == 6 and notices[0].endswith("Welcome!") and all(text.isprintable() for text in notices)
    deep, array = [event for event in got if isinstance(event, Unrecognized)]
    assert (json.loads(hagicode.event_to_json(deep))["frame"]["type"], array.frame) == ("new", [1])
    assert got[-1].result.text == "after"


async def test_stderr_is_drained_and_never_read_as_protocol():
    spam = """sys.stderr.write('{"type":"end","error":"model"}\\n' * 40_000); sys.stderr.flush()"""
    assert (await hagicode.run("stand-in", f"{spam}; say('ok')")).text == "ok"
    error = await failure_of(f"{spam}; print('last words', file=sys.stderr); os._exit(3)")
    assert error.stderr.endswith("last words") and len(error.stderr) <= 4000


@pytest.mark.parametrize(
    ("how", "exit_code"),
    [
        ("os._exit(3)", 3),
        ("os._exit(0)", 0),
        ("os.kill(os.getpid(), 9)", -9),
        ("child('holder', start_new_session=True); os._exit(4)", 4),
        ("child('holder', env={}); os._exit(6)", 6),
        ("child('holder', start_new_session=True, env={}); os._exit(5)", 5),
        ("os.close(1); pause()", None),
    ],
    ids=["dies", "exits-0", "killed", "grandchild-holds-pipe", "no-marker", "untraceable", "closes-stdout"],
)
async def test_a_cli_that_goes_away_fails_the_turn_at_once(how, exit_code, noted):
    try:
        error = await failure_of(f"say('partial'); print('why', file=sys.stderr, flush=True); {how}")
    finally:
        if "holder" in how:
            noted.wait("holder")
    assert (error.kind, error.exit_code, error.stderr) == ("crashed", exit_code, "why")
    assert exit_code == 5 or not noted.alive()


async def test_frames_written_just_before_the_exit_are_not_lost():
    result = await hagicode.run("stand-in", 'flood(20_000); raw(b\'{"type":"end"}\'); os._exit(0)')
    assert len(result.text) == 100_000


async def test_a_refused_flag_gives_code_stderr_and_version():
    start = "sys.exit('error: unknown option --x')"
    error = await failure_of("pass", env={"AT_START": start})
    assert (error.exit_code, error.stderr) == (1, "error: unknown option --x") and "4.5.6" in error.message


async def test_a_mapper_that_raises_fails_the_turn_rather_than_losing_the_frame():
    error = await failure_of("send(type='bug'); pause()")
    assert error.kind == "protocol" and "KeyError" in error.message


async def test_a_prompt_of_megabytes_arrives_whole():
    assert (await hagicode.run("stand-in", f"say(len({'漢🎉' * 1_000_000!r}))")).text == "2000000"


async def test_keys_and_prompts_reach_no_error_notice_or_log(events, caplog):
    caplog.set_level(logging.DEBUG)
    options = {"token": "option-secret", "env": {"SOME_API_KEY": "env-secret", "DB": "db://u:url-secret@h"}}
    said = "'option-' 'secret ' + os.environ['SOME_API_KEY'] + ' ' + os.environ['DB']"
    got = await events(
        f"send(type='retry', status=500, message={said}); print({said}, file=sys.stderr); os._exit(1)", **options
    )
    shown = f"{got} {caplog.text} {hagicode.plugin.load_provider('stand-in')[0].options(**options)}"
    assert got[-1].result.error.stderr == "<secret> <secret> db://u:<secret>@h"
    assert not any(word in shown for word in ("option-secret", "env-secret", "url-secret", "os.environ"))


async def test_the_hosts_stdin_is_not_inherited():
    result = await hagicode.run("stand-in", "say(os.fstat(0).st_ino)")
    assert int(result.text) != os.fstat(0).st_ino


async def test_the_environment_can_be_trimmed_or_emptied(monkeypatch):
    monkeypatch.setenv("PRIVATE", "1")
    monkeypatch.setenv("SHARED", "1")
    code = "say(sorted({'PRIVATE', 'SHARED', 'GIVEN'} & set(os.environ)))"
    assert (await hagicode.run("stand-in", code, env={"PRIVATE": None})).text == "['SHARED']"
    assert (await hagicode.run("stand-in", code, env={"GIVEN": "1"}, inherit_env=False)).text == "['GIVEN']"


@pytest.mark.parametrize("name", ["../outside", "below/../../outside", "{root}/outside", "link/outside"])
async def test_a_plugins_file_cannot_leave_the_scratch_folder(name, tmp_path, monkeypatch):
    class Writer:
        @hagicode.plugin.hookimpl(wrapper=True)
        def build_command(self, scratch):
            (scratch / "link").symlink_to(tmp_path)
            return attrs.evolve((yield), files={name.format(root=tmp_path): "x"})

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(hagicode.InvalidOption, match="outside its scratch folder"):
        await hagicode.run("stand-in", "say('x')", plugins=[Writer()])
    assert not list(tmp_path.iterdir())
