"""Frames that are large in ways that the usual ones are not."""

import json
import sys
import tracemalloc

import attrs
import pytest

import hagicode
from hagicode.plugin import Command, End, Provider, hookimpl, parse_frame

# Each is the content of a JSON string, and what it decodes to.
AWKWARD = {
    "backslashes": (r"\\" * 2_000_000 + r"\ud83d", "\\" * 2_000_000 + "\ufffd"),
    "lone": (r"ab\ud83d" * 100_000, "ab\ufffd" * 100_000),
    "pairs": (r"\ud83d\ude00" * 100_000, "😀" * 100_000),
}


def peak():
    return tracemalloc.get_traced_memory()[1]


@attrs.frozen
class FromFile:
    """A CLI that writes the file `output`, whose one frame ends the turn."""

    framing: str
    frames: list = attrs.Factory(list)

    @hookimpl
    def describe_provider(self):
        return Provider(name="from-file", framing=self.framing)

    @hookimpl
    def build_command(self):
        code = "import sys; sys.stdout.buffer.write(open('output', 'rb').read())"
        return Command(["-S", "-c", code], executable=sys.executable)

    @hookimpl
    def map_event(self, frame):
        self.frames.append((frame, peak()))  # Now, since the close reserves a buffer of its own.
        return [End()]


def decoder(way, folder, body):
    if way == "parse_frame":
        return lambda: (parse_frame(body), peak())
    (folder / "output").write_text(
        f"{body}\n" if way == "lines" else f"Content-Length: {len(body)}\r\n\r\n{body}", newline=""
    )

    def run():
        hagicode.sync.run("from-file", "go", plugins=[cli := FromFile(way)])
        return cli.frames[0]

    return run


@pytest.mark.parametrize("way", ["lines", "content-length", "parse_frame"])
@pytest.mark.parametrize("case", AWKWARD)
def test_repairing_escapes_takes_at_most_four_times_the_frame(way, case, tmp_path):
    written, meant = AWKWARD[case]
    decoder(way, tmp_path, "{}")()  # Imports do not count.
    decode = decoder(way, tmp_path, f'{{"text":"{written}"}}')
    tracemalloc.start()
    try:
        frame, most = decode()
    finally:
        tracemalloc.stop()
    assert most < 4 * len(written)
    assert (frame == {"text": meant}) is True  # Spares pytest a diff of megabytes.


@pytest.mark.parametrize("backslashes", range(6))
@pytest.mark.parametrize("tail", ["ud83d", "uDC00", r"ud83d\ude00", r"ud83d\\ude00", r"ud83d\ud83d\ude00"])
def test_only_real_escapes_of_lone_surrogates_are_replaced(backslashes, tail):
    text = '"' + "\\" * backslashes + tail + '"'
    assert parse_frame(text) == json.loads(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@pytest.mark.anyio
@pytest.mark.parametrize("number", ["9" * 5000, "-" + "9" * 5000 + ".5", "1e999"], ids=["int", "float", "exponent"])
async def test_a_number_too_large_for_python_is_kept_as_text_and_its_request_is_answered(events, number):
    call = f'{{"type":"call","id":"c","input":{{"n":{number},"small":7}}}}\n'
    request = f'{{"type":"permission","id":"r","kind":"execute","paths":[],"n":{number}}}\n'
    got = await events(f"raw({(call + request).encode()!r}); say(wait_for(answers))", permissions="allow", timeout=5)
    assert got[-1].result.text == "True"
    (call,) = [event for event in got if isinstance(event, hagicode.ToolCall)]
    assert hagicode.event_from_json(hagicode.event_to_json(call)).input == {"n": number, "small": 7}
