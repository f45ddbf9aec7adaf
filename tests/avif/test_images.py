import io
import struct
import zlib

import pytest
import pyvips
from PIL import Image, ImageChops, ImageOps, ImageStat

from hagicode import InvalidOption
from hagicode_avif import Converter, CorruptImage, DimensionsTooLarge, Options, SourceTooLarge, UnsupportedFormat

FORMATS = ["PNG", "JPEG", "WEBP", "GIF"]


def opened(conversion):
    image = Image.open(io.BytesIO(conversion.data))
    assert (image.format, image.size) == ("AVIF", (conversion.width, conversion.height))
    assert conversion.has_alpha == (image.mode in ("RGBA", "LA"))
    return image


def colour(conversion, at=(4, 4)):
    return pytest.approx(opened(conversion).convert("RGB").getpixel(at), abs=5)


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_converts(converter, saved, format):
    source = saved(Image.new("RGB", (33, 17), (200, 30, 30)), format)
    done = converter.convert(source)
    assert colour(done) == (200, 30, 30)
    assert (done.source_format, done.source_bytes) == (format.lower(), len(source))
    assert (done.source_width, done.source_height, done.width, done.height) == (33, 17, 33, 17)
    assert not done.has_alpha


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG"])
def test_an_animation_gives_its_first_frame(converter, saved, format):
    first, *rest = (Image.new("RGB", (16, 16), name) for name in ("red", "blue", "green"))
    done = converter.convert(saved(first, format, save_all=True, append_images=rest, lossless=True))
    assert (done.width, done.height, done.has_alpha) == (16, 16, False)
    assert colour(done) == (255, 0, 0)


@pytest.mark.parametrize(
    ("mode", "value", "format", "expected"),
    [
        ("1", 1, "PNG", (255, 255, 255)),
        ("L", 90, "JPEG", (90, 90, 90)),
        ("LA", (90, 128), "PNG", (90, 90, 90)),
        ("I;16", 0x8000, "PNG", (128, 128, 128)),
        ("CMYK", (0, 0, 0, 0), "JPEG", (255, 255, 255)),
    ],
)
def test_other_colour_modes(converter, saved, mode, value, format, expected):
    assert colour(converter.convert(saved(Image.new(mode, (16, 16), value), format))) == expected


@pytest.mark.parametrize(("profile", "depth"), [("p3", 8), ("p3", 16), ("cmyk", 8)])
def test_the_colour_profile_is_applied(converter, profile, depth):
    wanted = (190, 60, 50)
    image = (pyvips.Image.black(16, 16, bands=3) + list(wanted)).cast("uchar").copy(interpretation="srgb")
    tagged = image.icc_transform(profile, input_profile="srgb", depth=depth)
    source = tagged.jpegsave_buffer(Q=100) if profile == "cmyk" else tagged.pngsave_buffer()
    assert Image.open(io.BytesIO(source)).convert("RGB").getpixel((4, 4)) != pytest.approx(wanted, abs=7)
    done = converter.convert(source, options=Options(keep_metadata=True))
    assert opened(done).getpixel((4, 4)) == pytest.approx(wanted, abs=7)
    assert "icc_profile" not in opened(done).info


def test_an_unreadable_profile_is_taken_as_srgb(converter, saved):
    source = saved(Image.new("RGB", (16, 16), (200, 30, 30)), "JPEG", icc_profile=b"nonsense" * 40)
    assert colour(converter.convert(source)) == (200, 30, 30)


@pytest.mark.parametrize(
    ("format", "orientation"), [*(("JPEG", number) for number in range(1, 9)), ("PNG", 6), ("WEBP", 6)]
)
@pytest.mark.parametrize("keep", [False, True])
def test_orientation_is_applied_once(converter, saved, format, orientation, keep):
    image = Image.new("RGB", (48, 32))
    image.paste("white", (0, 0, 24, 16))
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Camera"})
    source = saved(image, format, exif=exif)
    done = converter.convert(source, options=Options(keep_metadata=keep, speed=9))
    upright, shown = ImageOps.exif_transpose(Image.open(io.BytesIO(source))), ImageOps.exif_transpose(opened(done))
    assert shown.size == upright.size == (done.source_width, done.source_height)
    assert max(ImageStat.Stat(ImageChops.difference(shown.convert("RGB"), upright)).mean) < 4
    assert (b"Camera" in done.data) == keep


def test_alpha_is_kept_flattened_or_dropped_when_opaque(converter, saved):
    source = saved(Image.new("RGBA", (16, 16), (255, 0, 0, 128)))
    assert opened(converter.convert(source)).getpixel((4, 4)) == pytest.approx((255, 0, 0, 128), abs=5)
    on_white = converter.convert(source, options=Options(alpha="flatten"))
    on_blue = converter.convert(source, options=Options(alpha="flatten", background="#0000FF"))
    assert (colour(on_white), colour(on_blue), on_blue.has_alpha) == ((255, 127, 127), (128, 0, 127), False)
    assert not converter.convert(saved(Image.new("RGBA", (16, 16), "red"))).has_alpha


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"width": 48}, (48, 32)),
        ({"height": 16}, (24, 16)),
        ({"width": 30, "height": 30}, (30, 20)),
        ({"width": 500, "height": 500}, (96, 64)),
        ({"width": 30, "height": 30, "resize": "cover"}, (30, 30)),
        ({"width": 100, "height": 131, "resize": "cover"}, (100, 131)),
    ],
)
def test_resizing(converter, saved, noise, options, size):
    assert opened(converter.convert(saved(noise), options=Options(speed=10, **options))).size == size


def test_cover_keeps_the_centre(converter, saved):
    image = Image.new("RGB", (120, 20), "blue")
    image.paste("red", (40, 0, 80, 20))
    done = converter.convert(saved(image), options=Options(width=10, height=10, resize="cover"))
    assert (colour(done, (0, 5)), colour(done, (9, 5))) == ((255, 0, 0), (255, 0, 0))


def test_cover_from_a_thin_strip(converter, saved):
    options = Options(width=1000, height=1000, resize="cover", speed=10)
    assert opened(converter.convert(saved(Image.new("RGB", (1, 16_000))), options=options)).size == (1000, 1000)


def test_quality_speed_and_chroma_reach_the_encoder(converter, saved, noise):
    def encode(**options):
        return converter.convert(saved(noise), options=Options(**{"speed": 9, **options})).data

    def is_subsampled(data):
        return bool(data[data.index(b"av1C") + 6] & 0b1100)

    assert len(encode(quality=20)) < len(encode()) < len(encode(quality=95))
    assert encode(speed=6) != encode()
    assert is_subsampled(encode()) and not is_subsampled(encode(quality=95))
    assert is_subsampled(encode(quality=95, chroma="420")) and not is_subsampled(encode(chroma="444"))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
def test_a_truncated_image_is_refused(converter, saved, noise, tmp_path, format, kept):
    source = saved(noise, format)
    with pytest.raises(CorruptImage, match="truncated or corrupt"):
        converter.convert(source[: int(len(source) * kept)], tmp_path / "out.avif")
    assert not list(tmp_path.iterdir())


def test_a_gap_in_a_jpeg_is_refused_but_stray_bytes_are_not(converter, saved, noise):
    source = saved(noise, "JPEG")
    with pytest.raises(CorruptImage):
        converter.convert(source[:2000] + source[-500:])
    padded = source.replace(b"\xff\xc0", b"\0\0\xff\xc0", 1) + b"trailer"
    assert converter.convert(padded).data == converter.convert(source).data


def test_other_formats_are_refused(converter, saved, noise, png):
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    for source in (svg, saved(noise, "TIFF"), saved(noise, "BMP"), converter.convert(png).data):
        with pytest.raises(UnsupportedFormat, match="PNG, JPEG, WebP or GIF"):
            converter.convert(source)
    with pytest.raises(UnsupportedFormat, match="empty"):
        converter.convert(b"")


def test_huge_dimensions_are_refused_from_the_header(converter, saved, noise, png):
    header = b"IHDR" + struct.pack(">II", 100_000, 100_000) + png[24:29]
    with pytest.raises(DimensionsTooLarge, match="100000x100000"):
        converter.convert(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    jpeg = saved(noise, "JPEG")
    size = jpeg.index(b"\xff\xc0") + 5
    with pytest.raises(DimensionsTooLarge, match="60000x60000"):
        converter.convert(jpeg[:size] + struct.pack(">HH", 60_000, 60_000) + jpeg[size + 4 :])


def test_the_limits_are_inclusive(png):
    assert Converter(max_bytes=len(png), max_pixels=32 * 16).convert(png).width == 32
    with pytest.raises(SourceTooLarge):
        Converter(max_bytes=len(png) - 1).convert(png)
    with pytest.raises(DimensionsTooLarge):
        Converter(max_pixels=32 * 16 - 1).convert(png)
    with pytest.raises(DimensionsTooLarge, match="output"):
        Converter(max_pixels=32 * 16).convert(png, options=Options(width=99, height=99, resize="cover"))


def test_a_side_too_long_for_avif_can_be_shrunk(converter, saved):
    source = saved(Image.new("RGB", (20_000, 2)))
    with pytest.raises(DimensionsTooLarge, match="16384"):
        converter.convert(source)
    assert opened(converter.convert(source, options=Options(width=100))).size == (100, 1)


@pytest.mark.parametrize(
    "options",
    [
        *({"quality": value} for value in (0, 101, "60", True)),
        *({"speed": 11}, {"chroma": "422"}, {"alpha": "drop"}, {"background": "white"}),
        *({"width": 0}, {"height": 20_000}, {"resize": "stretch"}, {"resize": "cover", "width": 5}),
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InvalidOption, match=next(iter(options)).replace("resize", "resize|height")):
        Options(**options)
