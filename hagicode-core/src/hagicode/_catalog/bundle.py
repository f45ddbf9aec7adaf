"""A conversation on its way to another machine: gzip round one JSON object."""

import base64
import gzip
import json
import zlib
from collections.abc import Iterable, Mapping

from hagicode._errors import InvalidOption
from hagicode._process.store import is_plain_name

_FORMAT, _VERSION = "hagicode-session", 1
_MOST_BYTES = 256 * 1024 * 1024
_MOST_FILES = 10_000
_LIMITS = f"A bundle holds at most {_MOST_BYTES // 1024**2} MiB unpacked, in {_MOST_FILES:,} files"
_GZIP = 16 + zlib.MAX_WBITS


def pack(provider: str, files: Mapping[str, bytes], secrets: Iterable[str]) -> bytes:
    # A variable may be named like a key and hold a mere word, whose masking would spoil the conversation.
    keys = [form.encode(errors="replace") for key in secrets if not _is_word(key) for form in _spellings(key)]
    encoded = {}
    for name, content in files.items():
        for key in keys:
            content = content.replace(key, b"<secret>")  # noqa: PLW2901
        encoded[name] = base64.b64encode(content).decode()
    document = json.dumps({"format": _FORMAT, "version": _VERSION, "provider": provider, "files": encoded}).encode()
    if len(document) > _MOST_BYTES or len(files) > _MOST_FILES:
        raise InvalidOption(f"This conversation is too large to export. {_LIMITS}.")
    return gzip.compress(document, 6, mtime=0)


def _is_word(text: str) -> bool:
    return len(text) < 16 and text.isalpha()


def _spellings(key: str) -> list[str]:
    return [key, json.dumps(key)[1:-1]]


def unpack(data: bytes) -> tuple[str, dict[str, bytes]]:
    """The provider's name, and its files."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InvalidOption(f"A bundle is the bytes that `export_session` gave, not {type(data).__name__}.")
    try:
        document = json.loads(_inflated(data))
        if document["format"] != _FORMAT:
            raise ValueError("it is of another format")
        if document["version"] != _VERSION:
            raise InvalidOption("This bundle is of a later format version. Upgrade hagicode-core to import it.")
        if len(document["files"]) > _MOST_FILES:
            raise InvalidOption(f"This bundle has too many files. {_LIMITS}.")
        if not all(map(is_plain_name, document["files"])):
            raise ValueError("a file's name leaves its folder")
        files = {name: base64.b64decode(text, validate=True) for name, text in document["files"].items()}
        return str(document["provider"]), files
    except InvalidOption:
        raise
    except (zlib.error, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(error) from None


def damaged(error: Exception) -> InvalidOption:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return InvalidOption(f"This bundle is damaged, or no bundle: {cause[:200]}. Nothing was imported.")


def _inflated(data: bytes) -> bytes:
    inflater = zlib.decompressobj(_GZIP)
    if len(data) > _MOST_BYTES or len(document := inflater.decompress(data, _MOST_BYTES + 1)) > _MOST_BYTES:
        raise InvalidOption(f"This bundle is too large. {_LIMITS}.")
    if not inflater.eof or inflater.unused_data:
        raise ValueError("other data follows its end" if inflater.eof else "it is cut off")
    return document
