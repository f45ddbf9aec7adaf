import base64
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import anyio
import attrs
import pytest

import hagicode
from hagicode import InvalidOption, ToolResult, TurnFailed, UserMessage
from hagicode.plugin import Catalog, hookimpl, load_provider

pytestmark = pytest.mark.anyio

COUNT = "say(len(memory))"
STORED = Path(__file__).with_name("stored")


def variant(**changes):
    provider, manager = load_provider("stand-in")
    hooks = {name: getattr(manager.hook, name).get_hookimpls()[0].function for name in ("build_command", "map_event")}
    hooks["describe_provider"] = hookimpl(lambda: attrs.evolve(provider, **changes))
    return [type("Variant", (), {name: staticmethod(function) for name, function in hooks.items()})()]


def bundle(files=None, **fields):
    files = {name: base64.b64encode(data).decode() for name, data in (files or {"prompts": b"[]"}).items()}
    document = {"format": "hagicode-session", "version": 1, "provider": "stand-in", "files": files}
    return gzip.compress(json.dumps(document | fields).encode())


async def test_sessions_are_newest_first_for_one_folder_or_all_with_plain_titles(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "link").symlink_to("inner")
    titles = {
        "conversation-a": "old",
        "inner/conversation-b": "two\n\x1b[2Jlines very-secret",
        "conversation-c": "x" * 999,
    }
    for age, (name, title) in enumerate(titles.items()):
        Path(name).write_text(json.dumps([title]))
        os.utime(name, (age, age))
    found = await hagicode.sessions("stand-in", token="very-secret")
    assert [info.title for info in found] == ["x" * 200, "two lines <secret>", "old"]
    assert [info.id[-1] for info in await hagicode.sessions("stand-in", cwd=".")] == ["c", "a"]
    assert [info.id[-1] for info in await hagicode.sessions("stand-in", cwd="link")] == ["b"]


def test_a_history_has_one_result_for_each_call_and_goes_through_json():
    with hagicode.sync.open_session("stand-in") as session:
        session.run("say(1)"), session.run("say(2)")
    events = hagicode.sync.history("stand-in", session.id)
    assert [event.type for event in events] == ["user.message", "tool.call", "tool.completed"] * 2
    assert (events[3], events[1].command) == (UserMessage("say(2)"), "ls")
    assert isinstance(events[2], ToolResult) and events[2].is_error
    assert [hagicode.event_from_json(hagicode.event_to_json(event)) for event in events] == events
    with pytest.raises(TurnFailed, match="session_not_found"):
        hagicode.sync.history("stand-in", "unknown")
    for id in ("", "--flag", "a\0", None, "../outside"):
        with pytest.raises(InvalidOption):
            hagicode.sync.history("stand-in", id)


async def test_a_catalogs_processes_end_with_the_call_and_their_faults_are_named(noted):
    scratch, version = await hagicode.models("stand-in", env={"AT_START": "note('cli', os.getpid())"})
    noted.wait("cli")
    assert (version.title, scratch.id[:9], noted.alive()) == ("stand-in 4.5.6", "hagicode-", set())
    with pytest.raises(TurnFailed, match=r"crashed.*broken <secret>"):
        await hagicode.models("stand-in", token="very-secret", env={"AT_START": "sys.exit('broken very-secret')"})
    with pytest.raises(TurnFailed, match="timeout"):
        await hagicode.models("stand-in", timeout=0.5, env={"AT_START": "note('slow', os.getpid()); pause()"})
    noted.wait("slow")
    assert not noted.alive()


async def test_what_a_provider_cannot_do_is_refused():
    options = {"plugins": variant(capabilities={"resume"})}
    calls = [
        hagicode.sessions("stand-in", **options),
        hagicode.models("stand-in", **options),
        hagicode.history("stand-in", "a", **options),
        hagicode.export_session("stand-in", "a", **options),
        hagicode.import_session(bundle(), **options),
        hagicode.run("stand-in", "pass", resume="a", fork=True, **options),
    ]
    for call in calls:
        with pytest.raises(hagicode.Unsupported):
            await call


async def test_a_fork_is_made_once_and_leaves_the_original():
    original = (await hagicode.run("stand-in", COUNT)).session_id
    async with hagicode.open_session("stand-in", resume=original, fork=True) as session:
        first = await session.run(COUNT)
        with pytest.raises(TurnFailed):
            await session.run("os._exit(1)")
        later = await session.run(COUNT)
    assert (first.text, later.text) == ("2", "4") and original != first.session_id == later.session_id
    assert (await hagicode.run("stand-in", COUNT, resume=original)).text == "2"
    with pytest.raises(TurnFailed, match="session_not_found") as failure:
        await hagicode.run("stand-in", COUNT, resume="unknown", fork=True)
    assert failure.value.result.session_id is None
    with pytest.raises(InvalidOption, match="resume"):
        hagicode.open_session("stand-in", fork=True)


async def test_a_slow_fork_can_be_stopped():
    class Slow(Catalog):
        async def fork(self, id):
            await anyio.sleep(60)

    started = time.monotonic()
    with pytest.raises(TurnFailed, match="timeout"):
        await hagicode.run("stand-in", COUNT, resume="a", fork=True, timeout=0.1, plugins=variant(catalog=Slow))
    assert time.monotonic() - started < 2.5


async def test_a_providers_own_option_named_fork_stays_its_own():
    @attrs.frozen(kw_only=True)
    class Own(hagicode.Options):
        fork: str | None = None

    plugins = variant(options=Own, capabilities={"resume"})
    assert (await hagicode.run("stand-in", COUNT, fork="mine", plugins=plugins)).text == "1"


async def test_a_pool_never_forks_in_the_originals_process():
    async with hagicode.Pool(keep_anonymous=True) as pool:

        async def count(**options):
            async with pool.session("stand-in", **options) as session:
                return (await session.run(COUNT)).text, session.id

        _, original = await count(key="a")
        _, anonymous = await count()
        assert (await count(key="a", resume=original, fork=True))[0] == "2"
        assert (await count(key="a"))[0] == "3"
        assert (await count(resume=anonymous, fork=True))[0] == "2"
        assert [await count(resume=id) for id in (original, anonymous)] == [("2", original), ("2", anonymous)]


def test_a_move_keeps_the_context_and_masks_keys(tmp_path):
    options = {"token": 'very-"secret', "env": {"KEYBOARD": "memory"}}
    id = hagicode.sync.run("stand-in", f'{COUNT}  # very-"secret', **options).session_id
    data = hagicode.sync.export_session("stand-in", id, **options)
    (far := tmp_path / "far").mkdir()
    moved = hagicode.sync.import_session(data, cwd=far)
    assert hagicode.sync.history("stand-in", moved, cwd=far)[0] == UserMessage(f"{COUNT}  # <secret>")
    assert hagicode.sync.run("stand-in", COUNT, cwd=far, resume=moved).text == "2"


async def test_a_bundle_of_version_1_opens():
    moved = await hagicode.import_session((STORED / "bundle-1.gz").read_bytes())
    assert (await hagicode.history("stand-in", moved))[0] == UserMessage("say('你好')")


async def test_a_damaged_bundle_is_refused_whole():
    whole = bundle()
    cut = [whole[:size] for size in range(0, len(whole), 7)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(10, len(whole) - 10, 7)]
    names = [bundle({name: b"[]", "prompts": b"[]"}) for name in ("../a", "/a", "a/../../b", "C:a", "a\\b", "")]
    others = [whole + b"x", "text", gzip.compress(b"[]"), bundle({"other": b""}), bundle({"prompts": b"{"})]
    for data in [*cut, *flipped, *names, *others, bundle(format="other")]:
        with pytest.raises(InvalidOption, match="bundle"):
            await hagicode.import_session(data)
    with pytest.raises(InvalidOption, match="Upgrade"):
        await hagicode.import_session(bundle(version=2))
    assert os.listdir() == []


def test_an_oversized_bundle_is_refused():
    for data in (gzip.compress(bytes(257 * 1024**2), 1), bundle({str(number): b"" for number in range(10_001)})):
        with pytest.raises(InvalidOption, match="at most 256 MiB"):
            hagicode.sync.import_session(data)


def test_a_store_adds_all_or_nothing_and_mends_a_cut_index(tmp_path):
    store = Catalog(None, hagicode.Options(env=dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path)))).store(".cli")
    store.create({"a/one": b"1", "index": b"cut"})
    with pytest.raises(FileExistsError):
        store.create({"a/two": b"2", "a/one": b"other"})
    store.append("index", b"next"), store.append("new", b"first")
    assert {name: store.read(name) for name in store.find("**/*")} == {
        "a/one": b"1",
        "index": b"cut\nnext\n",
        "new": b"first\n",
    }


@pytest.mark.parametrize("is_the_hosts", [True, False])
def test_a_store_follows_links_out_of_the_hosts_home_only(tmp_path, monkeypatch, is_the_hosts):
    home, outside = tmp_path / "home", tmp_path / "outside"
    home.mkdir(), outside.mkdir()
    (outside / "private").write_text("private")
    os.mkfifo(outside / "pipe")
    (home / ".cli").symlink_to(outside)
    monkeypatch.setenv("HOME", str(home if is_the_hosts else tmp_path))
    store = Catalog(None, hagicode.Options(env={"HOME": str(home)})).store(".cli")
    assert store.find("*") == ["private"] * is_the_hosts
    for act in (lambda: store.read("private"), lambda: store.create({"a/b": b""}), lambda: store.append("c", b"")):
        if is_the_hosts:
            act()
        else:
            with pytest.raises(PermissionError):
                act()
    with pytest.raises(OSError):
        store.read("pipe")
    assert len(os.listdir(outside)) == (4 if is_the_hosts else 2)


KILLED_HOST = f"""
import os, hagicode
with hagicode.sync.Pool(keys_file="keys/file.db") as pool, pool.session("stand-in", key="a") as session:
    session.run({COUNT!r})
    os.kill(os.getpid(), 9)
"""


def count_in_new_pool(key, keys_file="keys/file.db"):
    with hagicode.sync.Pool(keys_file=keys_file) as pool, pool.session("stand-in", key=key) as session:
        return session.run(COUNT).text


def test_a_pools_keys_outlast_a_killed_host_until_they_are_forgotten():
    assert subprocess.run([sys.executable, "-c", KILLED_HOST]).returncode
    assert [count_in_new_pool(key) for key in ("a", "b\udc80", "b\udc80")] == ["2", "1", "2"]
    with hagicode.sync.Pool(keys_file="keys/file.db") as pool:
        pool.forget("a")
    assert count_in_new_pool("a") == "1"


def test_a_keys_file_of_version_1_opens_and_any_other_file_is_left_alone():
    Path("keys.db").write_bytes((STORED / "keys-1.db").read_bytes())
    Path("conversation-1").write_text('["earlier"]')
    assert count_in_new_pool("chat", "keys.db") == "2"
    Path("notes").write_text("Somebody's notes, and long enough to be taken for a header." * 3)
    for name, change in [("other.db", "CREATE TABLE theirs (a)"), ("keys.db", "PRAGMA user_version = 2")]:
        (database := sqlite3.connect(name)).execute(change)
        database.close()
    for name in ("notes", "other.db", "keys.db"):
        before = Path(name).read_bytes()
        with pytest.raises(hagicode.UsageError, match="keys_file"):
            hagicode.Pool(keys_file=name)
        assert Path(name).read_bytes() == before
