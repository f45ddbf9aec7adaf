"""The built-in backend, on the libvips that pyvips bundles."""

import contextlib
import re
from collections.abc import Iterator

import pyvips  # type: ignore[import-untyped]

from hagicode_avif._backend import Encoded
from hagicode_avif._errors import AvifError, CorruptImage, DimensionsTooLarge, EncodeFailed
from hagicode_avif._formats import Format
from hagicode_avif._options import LONGEST_SIDE, Options

_SUBSAMPLING = {"auto": "auto", "420": "on", "444": "off"}
_UNBOUNDED = 10_000_000  # The largest coordinate in libvips.
_EXIF_XMP_AND_IPTC = 1 | 2 | 4
_LOST_JPEG_DATA = re.compile(r"premature end|bad Huffman code|instead of RST", re.IGNORECASE)
_DAMAGED = "The image is truncated or corrupt ({}). Get a whole copy of it."


class VipsBackend:
    name = "vips"

    def __init__(self) -> None:
        # No image is seen twice, so the cache would only hold on to memory.
        pyvips.cache_set_max(0)
        # A libvips from the system may lack the AV1 encoder.
        pyvips.Image.black(16, 16, bands=3).heifsave_buffer(compression="av1", effort=0)

    def measure(self, data: bytes, format: Format) -> tuple[int, int]:
        with _failing_as(CorruptImage, _DAMAGED):
            upright = _open(data, format).autorot()
        return upright.width, upright.height

    def encode(self, data: bytes, format: Format, options: Options) -> Encoded:
        with _failing_as(CorruptImage, _DAMAGED):
            image = _decode(data, format)
        with _failing_as(EncodeFailed, "The encoder failed ({}). Try other options or a smaller size."):
            image = _resized(_in_srgb(image.autorot()), options)
            if max(image.width, image.height) > LONGEST_SIDE:
                raise DimensionsTooLarge(
                    f"The output would be too large: {image.width}x{image.height}, where a side may have "
                    f"{LONGEST_SIDE} pixels. Give a smaller width or height."
                )
            image = _with_final_alpha(image, options)
            output = image.heifsave_buffer(
                compression="av1",
                Q=options.quality,
                effort=max(0, 9 - options.speed),
                subsample_mode=_SUBSAMPLING[options.chroma],
                bitdepth=8,
                keep=_EXIF_XMP_AND_IPTC if options.keep_metadata else 0,
            )
        return Encoded(data=output, width=image.width, height=image.height, has_alpha=bool(image.hasalpha()))


@contextlib.contextmanager
def _failing_as(kind: type[AvifError], message: str) -> Iterator[None]:
    try:
        yield
    except pyvips.Error as error:
        raise kind(message.format((error.detail or error.message).strip().partition("\n")[0])) from error


def _open(data: bytes, format: Format, fail_on: str = "error") -> pyvips.Image:
    # Without `fail_on`, the missing part of a truncated file is filled in silently.
    image: pyvips.Image = getattr(pyvips.Image, f"{format}load_buffer")(data, access="sequential", fail_on=fail_on)
    return image


def _decode(data: bytes, format: Format) -> pyvips.Image:
    """libvips is lazy: unless the pixels are read here, damage shows up as a failure of the encoder."""
    if format == "jpeg":
        # libjpeg only warns of a gap in the picture, just as it does of the stray bytes that some cameras write.
        try:
            return _open(data, format, fail_on="warning").copy_memory()
        except pyvips.Error as error:
            if _LOST_JPEG_DATA.search(error.detail):
                raise
    return _open(data, format).copy_memory()


def _in_srgb(image: pyvips.Image) -> pyvips.Image:
    if image.get_typeof("icc-profile-data"):
        image = image.icc_transform("srgb", embedded=True, depth=8)
    return image.colourspace("srgb")


def _resized(image: pyvips.Image, options: Options) -> pyvips.Image:
    width, height = options.width or _UNBOUNDED, options.height or _UNBOUNDED
    if options.resize == "cover":
        # Crop first: enlarging the whole of a thin strip could take gigabytes.
        scale = min(image.width / width, image.height / height)
        centre = image.gravity("centre", max(1, round(width * scale)), max(1, round(height * scale)))
        return centre.thumbnail_image(width, height=height, size="force")
    if image.width > width or image.height > height:
        return image.thumbnail_image(width, height=height, size="down")
    return image


def _with_final_alpha(image: pyvips.Image, options: Options) -> pyvips.Image:
    if not image.hasalpha():
        return image
    if options.alpha == "flatten":
        return image.flatten(background=list(bytes.fromhex(options.background[1:])))
    # Screenshots and GIFs often carry a channel that is opaque throughout, which would cost a second encode.
    return image.extract_band(0, n=3) if image.extract_band(3).min() == 255 else image
