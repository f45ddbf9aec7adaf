"""Where one frame ends and the next begins."""

import json
import re
from typing import Any

import msgspec.json

from hagicode._wire.decoding import Noise, decode_all, repaired_text

MAX_FRAME_BYTES = 64 * 1024 * 1024

_SMALL_BYTES = 64 * 1024
_decode_strictly = msgspec.json.Decoder().decode

_CONTENT_LENGTH = re.compile(rb"content-length: *(\d{1,18})\s*", re.IGNORECASE)


class FrameTooLarge(Exception):
    def __init__(self) -> None:
        super().__init__(f"The CLI sent a frame larger than the limit of {MAX_FRAME_BYTES >> 20} MiB")


def _encode(frame: Any) -> bytes:
    return json.dumps(frame, separators=(",", ":")).encode()


class LineFramer:
    """One JSON value a line. Only LF ends a line: U+2028 appears raw inside strings."""

    def __init__(self) -> None:
        self.pending = bytearray()

    @staticmethod
    def encode(frame: Any) -> bytes:
        return _encode(frame) + b"\n"

    def feed(self, data: bytes) -> list[Any]:
        return self._decode(self._complete_lines(data))

    def finish(self) -> list[Any]:
        return self.feed(b"\n")

    def _decode(self, lines: bytearray) -> list[Any]:
        if 0 < len(lines) <= _SMALL_BYTES:
            try:
                return list(map(_decode_strictly, lines.split(b"\n")))
            except (ValueError, RecursionError):
                pass  # Real CLIs send what only the slower way can read, such as lone surrogates.
        text = repaired_text(lines)
        lines.clear()  # Or a large frame would be held once more.
        return decode_all(text.split("\n")) if text else []

    def _complete_lines(self, data: bytes) -> bytearray:
        pending = self.pending
        if (
            len(pending) + len(data) > MAX_FRAME_BYTES
            and len(pending) + len(data.partition(b"\n")[0]) > MAX_FRAME_BYTES
        ):
            self.pending = bytearray()
            raise FrameTooLarge
        head, newline, tail = data.rpartition(b"\n")
        if not newline:
            pending += data
            return bytearray()
        pending += head
        self.pending = bytearray(tail)
        return pending


class TextFramer(LineFramer):
    """Plain lines, from a CLI whose protocol runs elsewhere."""

    def _decode(self, lines: bytearray) -> list[Any]:
        return [Noise(line.rstrip()) for line in lines.decode(errors="replace").split("\n") if line.strip()]


class ContentLengthFramer:
    """A `Content-Length` header, a blank line, then that many bytes of JSON."""

    def __init__(self) -> None:
        self.pending = bytearray()
        self._length: int | None = None
        self._in_body = False
        self._searched = 0

    @staticmethod
    def encode(frame: Any) -> bytes:
        body = _encode(frame)
        return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)

    def feed(self, data: bytes) -> list[Any]:
        pending = self.pending
        values: list[Any] = []
        pending += data
        while True:
            if self._in_body and self._length is not None:
                if len(pending) < self._length:
                    return values
                text = repaired_text(pending[: self._length])
                del pending[: self._length]
                self._length, self._in_body = None, False
                values += decode_all([text])
            elif (end := pending.find(b"\n", self._searched)) >= 0:
                values += self._read_header(bytes(pending[:end]))
                del pending[: end + 1]
                self._searched = 0
            elif len(pending) > MAX_FRAME_BYTES:
                raise FrameTooLarge
            else:
                self._searched = len(pending)
                return values

    def finish(self) -> list[Any]:
        return [Noise(self.pending.decode(errors="replace"))] if self.pending.strip() else []

    def _read_header(self, line: bytes) -> list[Noise]:
        if header := _CONTENT_LENGTH.search(line):
            self._length = int(header[1])
            if self._length > MAX_FRAME_BYTES:
                raise FrameTooLarge
            line = line[: header.start()]
        elif self._length is not None:
            self._in_body = not line.strip()
            return []
        return [Noise(line.decode(errors="replace").strip())] if line.strip() else []


Framer = LineFramer | ContentLengthFramer
FRAMERS: dict[str, type[Framer]] = {"lines": LineFramer, "content-length": ContentLengthFramer, "text": TextFramer}
