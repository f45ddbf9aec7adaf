"""What a turn sends."""

import base64
import os
import re
from pathlib import Path
from typing import Any

import attrs

from hagicode._errors import InvalidOption
from hagicode._value import Value

MAX_IMAGE_BYTES = 32 * 1024 * 1024

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}

ImageSource = str | os.PathLike[str] | bytes


@attrs.frozen(eq=False, repr=False)
class Image(Value):
    data: bytes = attrs.field(repr=False)
    media_type: str

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()


@attrs.frozen(eq=False, repr=False)
class Prompt(Value):
    """One message to the agent. `schema` is set only for providers with the capability `native_output`."""

    text: str = attrs.field(repr=False)
    images: tuple[Image, ...] = ()
    interpret: bool = False
    schema: dict[str, Any] | None = None


def load_image(source: ImageSource) -> Image:
    name = "The image" if isinstance(source, bytes) else f"The image {os.fspath(source)!r}"
    if isinstance(source, bytes):
        data = source
    else:
        try:
            with Path(source).expanduser().open("rb") as file:
                data = file.read(MAX_IMAGE_BYTES + 1)
        except OSError as error:
            raise InvalidOption(f"{name} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_IMAGE_BYTES:
        raise InvalidOption(f"{name} is larger than {MAX_IMAGE_BYTES >> 20} MiB; scale it down.")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return Image(data, media_type)
    raise InvalidOption(f"{name} is not PNG, JPEG, GIF or WebP; convert it to one of these.")
