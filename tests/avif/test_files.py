import os
import re
import threading

import pytest
from PIL import Image

from hagicode import InvalidOption
from hagicode_avif import CorruptImage, DestinationExists, FileError, SourceTooLarge, UnsupportedFormat


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_file_is_known_by_its_content_and_written_like_any_other(converter, png, tmp_path):
    source, output = tmp_path / "really a png [1].jpg", tmp_path / "new/out.avif"
    source.write_bytes(png)
    done = converter.convert(str(source), output)
    assert (done.source_format, done.data) == ("png", output.read_bytes())
    assert output.stat().st_mode == source.stat().st_mode
    assert files_in(output.parent) == ["out.avif"]


def test_nothing_is_overwritten_unasked_or_by_a_failure(converter, png, tmp_path):
    output = tmp_path / "out.avif"
    output.write_bytes(b"old")
    with pytest.raises(DestinationExists):
        converter.convert(png, output)
    with pytest.raises(CorruptImage):
        converter.convert(png[:50], output, overwrite=True)
    assert output.read_bytes() == b"old"
    assert converter.convert(png, output, overwrite=True).data == output.read_bytes()


def test_a_reader_of_the_old_file_is_not_disturbed(converter, png, tmp_path):
    (output := tmp_path / "out.avif").write_bytes(b"old")
    with output.open("rb") as reader:
        assert converter.convert(png, output, overwrite=True).data == output.read_bytes()
        assert reader.read() == b"old"


def test_the_source_is_never_replaced(converter, png, tmp_path):
    source = tmp_path / "a.png"
    source.write_bytes(png)
    with pytest.raises(DestinationExists, match="the source itself"):
        converter.convert(source, source, overwrite=True)
    assert source.read_bytes() == png


def test_a_file_that_appears_during_the_encode_is_kept(converter, png, tmp_path):
    source, output = tmp_path / "pipe", tmp_path / "out.avif"
    os.mkfifo(source)

    def come_first():
        with source.open("wb") as pipe:
            output.write_bytes(b"theirs")
            pipe.write(png)

    threading.Thread(target=come_first, daemon=True).start()
    with pytest.raises(DestinationExists):
        converter.convert(source, output)
    assert (output.read_bytes(), files_in(tmp_path)) == (b"theirs", ["out.avif"])


def test_file_errors_name_the_file_and_leave_nothing(converter, png, tmp_path):
    with pytest.raises(FileError, match=r"missing\.png: Cannot read it"):
        converter.convert(tmp_path / "missing.png")
    (tmp_path / "folder").mkdir()
    with pytest.raises(FileError, match=r"Cannot write .*folder"):
        converter.convert(png, tmp_path / "folder", overwrite=True)
    assert files_in(tmp_path) == []


def test_a_huge_file_is_not_read_whole(converter, tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(SourceTooLarge, match="67,108,864 bytes"):
        converter.convert(tmp_path / "huge.png")


@pytest.mark.anyio
async def test_async_conversion(converter, png, tmp_path):
    done = await converter.convert_async(png, tmp_path / "out.avif")
    assert done.data == (tmp_path / "out.avif").read_bytes() == converter.convert(png).data
    with pytest.raises(UnsupportedFormat, match=r"out\.avif"):
        await converter.convert_async(tmp_path / "out.avif")


@pytest.fixture
def album(tmp_path, png):
    folder = tmp_path / "in"
    (folder / "sub").mkdir(parents=True)
    for name in ("logo.png", "Logo.JPG", "logo.png.gif", "sub/照片 [red].v2.PNG"):
        (folder / name).write_bytes(png)
    for name in ("notes.txt", "._logo.png", "scan.tiff"):
        (folder / name).write_text("something else")
    (folder / "cut\x9b2J.png").write_bytes(png[:50])
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.png")
    return folder


def test_a_folder_goes_on_past_bad_files(converter, album, tmp_path):
    totals = []
    outcomes = converter.convert_folder(album, tmp_path / "out", on_progress=lambda _, total: totals.append(total))
    assert files_in(tmp_path / "out") == [
        "Logo.JPG.avif",
        "logo.png.avif",
        "logo.png.gif.avif",
        "sub/照片 [red].v2.avif",
    ]
    errors = {each.source.name: type(each.error) for each in outcomes if each.error}
    assert errors == {"cut\x9b2J.png": CorruptImage, "scan.tiff": UnsupportedFormat}
    assert all(each.output_bytes == each.destination.stat().st_size for each in outcomes if not each.error)
    assert totals == [6] * 6


def test_a_folder_needs_folders(converter, album):
    with pytest.raises(InvalidOption, match="not a folder"):
        converter.convert_folder(album / "missing", album)
    with pytest.raises(InvalidOption, match="is a file"):
        converter.convert_folder(album, album / "notes.txt")


def test_the_command_converts_a_file(hagicode, saved, noise, tmp_path):
    (tmp_path / "a.png").write_bytes(saved(noise))
    done = hagicode("avif", "a.png", "out/", "--quality", "30", "--width", "48")
    assert (done.returncode, done.stderr, Image.open(tmp_path / "out/a.avif").size) == (0, "", (48, 32))
    again = hagicode("avif", "a.png", "out/a.avif")
    assert (again.returncode, again.stderr.count("\n")) == (1, 1)
    assert "already exists" in again.stderr
    wrong = hagicode("avif", "a.png", "b.avif", "--quality", "101")
    assert (wrong.returncode, wrong.stderr) == (2, "Error: quality must be a whole number from 1 to 100, not 101.\n")


def test_the_command_reports_each_bad_file_of_a_folder(hagicode, album):
    done = hagicode("avif", "in", "out")
    assert done.returncode == 1
    assert re.fullmatch(r"4 converted \(.*\), 2 failed\n", done.stdout)
    cut, scan = sorted(done.stderr.splitlines())
    assert cut.startswith(rf"Error: in{os.sep}cut\x9b2J.png: The image is truncated")
    assert scan.startswith(f"Error: in{os.sep}scan.tiff: The format is unsupported")


def test_a_terminal_gets_a_progress_bar(hagicode, album):
    screen, terminal = os.openpty()
    done = hagicode("avif", "in/sub", "out", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    with open(screen, "rb", buffering=0) as output:
        shown = b""
        while b"1/1" not in shown:
            shown += output.read(4096)  # Raises once the output is used up.
    assert done.returncode == 0
