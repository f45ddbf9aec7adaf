"""Text that comes from files and stdin, and the warning for piped input that nothing asked for."""

import os
import re
import stat
import struct
import sys
from collections.abc import Sequence

from hagicode import InvalidOption
from hagicode_console._view import warn

STDIN = "-"
UNREAD_INPUT = "The piped input was not read, so the agent does not get it. To send it, add `--attach -`."

_MOST_BYTES = 64 << 20


def _read(source: str, what: str, room: int) -> str:
    try:
        if source == STDIN:
            data = sys.stdin.buffer.read(room + 1)
        else:
            with open(os.path.expanduser(source), "rb") as file:
                data = file.read(room + 1)
    except OSError as error:
        raise InvalidOption(f"{what} cannot be read: {error.strerror}.") from None
    if len(data) > room:
        raise InvalidOption(f"{what} makes the prompt larger than {_MOST_BYTES >> 20} MiB. Name a file in it instead.")
    remedy = "Convert it, or give an image with --image."
    if (position := data.find(b"\0")) >= 0:  # It would pass as UTF-8, but is a binary file or UTF-16.
        raise InvalidOption(f"{what} is not UTF-8 text (at byte {position}). {remedy}")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidOption(f"{what} is not UTF-8 text (at byte {error.start}). {remedy}") from None


def _fenced(text: str) -> str:
    """No line of the text can end the block."""
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    ending = "" if text.endswith("\n") else "\n"
    return f"{fence}\n{text}{ending}{fence}"


def whole_prompt(prompt: str, attachments: Sequence[str]) -> str:
    if [prompt, *attachments].count(STDIN) > 1:
        raise InvalidOption("stdin can be read only once. Give - as the prompt, or to one --attach.")
    if prompt == STDIN:
        prompt = _read(STDIN, "The text on stdin", _MOST_BYTES)
    for source in attachments:
        name = "from stdin" if source == STDIN else source
        text = _read(source, f"The attachment {name}", max(_MOST_BYTES - len(prompt.encode(errors="replace")), 0))
        if not text.strip():
            warn(f"The attachment {name} is empty.")
        prompt += f"\n\nAttachment {name}:\n{_fenced(text)}"
    return prompt


def has_unread_input(sources: Sequence[str]) -> bool:
    """Whether bytes wait on stdin, which is none of `sources`. It never waits, and leaves them for the next reader."""
    if STDIN in sources or sys.stdin.isatty():
        return False
    try:
        stdin = sys.stdin.fileno()
        if not stat.S_ISREG((facts := os.fstat(stdin)).st_mode):
            return _bytes_in_pipe(stdin) > 0
        is_named = any(os.path.exists(path) and os.path.samestat(facts, os.stat(path)) for path in sources)
        return not is_named and facts.st_size > os.lseek(stdin, 0, os.SEEK_CUR)
    except OSError:  # Such as /dev/null.
        return False


def _bytes_in_pipe(descriptor: int) -> int:
    if sys.platform == "win32":
        import _winapi  # noqa: PLC0415
        import msvcrt  # noqa: PLC0415

        return int(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0])
    import fcntl  # noqa: PLC0415
    import termios  # noqa: PLC0415

    return int(struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))[0])
