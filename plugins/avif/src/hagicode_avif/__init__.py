"""Converts PNG, JPEG, WebP and GIF images to AVIF, in process. docs/avif.md is the guide."""

from hagicode_avif._backend import Backend, Encoded
from hagicode_avif._converter import Conversion, Converter, Outcome
from hagicode_avif._errors import (
    AvifError,
    BackendUnavailable,
    CorruptImage,
    DestinationExists,
    DimensionsTooLarge,
    EncodeFailed,
    FileError,
    SourceTooLarge,
    UnsupportedFormat,
)
from hagicode_avif._formats import Format
from hagicode_avif._options import Options

__all__ = [
    "AvifError",
    "Backend",
    "BackendUnavailable",
    "Conversion",
    "Converter",
    "CorruptImage",
    "DestinationExists",
    "DimensionsTooLarge",
    "EncodeFailed",
    "Encoded",
    "FileError",
    "Format",
    "Options",
    "Outcome",
    "SourceTooLarge",
    "UnsupportedFormat",
]
