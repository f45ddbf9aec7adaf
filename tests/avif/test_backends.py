"""Backends from other distributions, which also let a test hold an encode open."""

import importlib
import os
import sys
import threading

import anyio
import pytest

from hagicode_avif import BackendUnavailable, Converter, EncodeFailed, SourceTooLarge

THEIRS = """
from hagicode.plugin import hookimpl
from hagicode_avif import Encoded

def while_encoding():
    pass

class Theirs:
    name = "theirs"

    def measure(self, data, format):
        return 3, 2

    def encode(self, data, format, options):
        while_encoding()
        return Encoded(data=f"{format} at {options.quality}".encode(), width=3, height=2, has_alpha=False)

@hookimpl
def avif_backend():
    return Theirs()
"""
HOOK = "from hagicode.plugin import hookimpl\n@hookimpl\n"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(code):
        info = tmp_path / "site/their_avif-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: their-avif\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[hagicode.avif]\nzebra = their_avif\n")
        (info.parent / "their_avif.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.setenv("PYTHONPATH", str(info.parent))

    yield install
    sys.modules.pop("their_avif", None)


@pytest.fixture
def theirs(install):
    install(THEIRS)
    return importlib.import_module("their_avif")


@pytest.fixture
def album(tmp_path, png):
    (tmp_path / "in").mkdir()
    for number in range(2 * CORES):
        (tmp_path / f"in/{number}.png").write_bytes(png)
    return tmp_path / "in"


def test_another_distribution_replaces_the_backend(theirs, png, album, hagicode, tmp_path):
    assert (Converter().backend, Converter().convert(png).data) == ("theirs", b"png at 60")
    assert b"ftypavif" in Converter(backend="vips").convert(png).data
    with pytest.raises(SourceTooLarge):
        Converter(max_bytes=9).convert(png)
    assert hagicode("avif", "in", "out", "--quality", "7").returncode == 0
    assert (tmp_path / "out/0.avif").read_bytes() == b"png at 7"


@pytest.mark.parametrize(
    "code",
    [
        "import no_such_library",
        HOOK + "def avif_backend(): raise OSError('no library')",
        HOOK + "def avif_bakend(): pass",
        HOOK + "def avif_backend(extra): pass",
        "def avif_backend(): pass",
    ],
)
def test_a_broken_plugin_is_named_and_breaks_nothing_else(install, caplog, code):
    install(code)
    assert Converter().backend == "vips"
    assert "zebra does not load" in caplog.text
    with pytest.raises(BackendUnavailable, match="zebra does not load"):
        Converter(backend="zebra")


def test_a_plugin_may_decline(install):
    install(HOOK + "def avif_backend(): return None")
    assert Converter().backend == "vips"


def test_an_unknown_backend_lists_the_installed_ones():
    with pytest.raises(BackendUnavailable, match=r"'magic'.*vips"):
        Converter(backend="magic")


def test_a_crashing_backend_fails_that_image(theirs, png):
    theirs.while_encoding = lambda: 1 / 0
    with pytest.raises(EncodeFailed, match="theirs failed: ZeroDivisionError"):
        Converter().convert(png)


def test_a_folder_has_one_encode_a_core(theirs, album, tmp_path):
    theirs.while_encoding = threading.Barrier(CORES, timeout=10).wait
    assert {each.error for each in Converter().convert_folder(album, tmp_path / "out")} == {None}


@pytest.mark.anyio
async def test_a_cancelled_conversion_writes_nothing_and_a_queued_one_never_starts(theirs, png, tmp_path):
    encodes, release = [], threading.Event()
    theirs.while_encoding = lambda: (encodes.append(1), release.wait(30))
    converter = Converter(concurrency=1)
    async with anyio.create_task_group() as tasks:
        for number in range(3):
            tasks.start_soon(converter.convert_async, png, tmp_path / f"{number}.avif")
        while not encodes:
            await anyio.sleep(0.01)
        await anyio.sleep(0.05)
        tasks.cancel_scope.cancel()
    release.set()
    await converter.convert_async(png, tmp_path / "later.avif")
    assert (len(encodes), [path.name for path in tmp_path.glob("*.avif")]) == (2, ["later.avif"])
