"""Tells an image's format from its first bytes, so that no other decoder ever sees it."""

import re
from typing import Literal

from hagicode_avif._errors import UnsupportedFormat

Format = Literal["png", "jpeg", "webp", "gif"]

_SIGNATURES: dict[Format, bytes] = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"RIFF....WEBP",
    "gif": rb"GIF8[79]a",
}


def format_of(data: bytes) -> Format:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return name
    problem = "The format is unsupported" if data else "The source is empty"
    raise UnsupportedFormat(f"{problem}. Give a PNG, JPEG, WebP or GIF image.")
