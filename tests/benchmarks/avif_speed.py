"""AVIF conversion against Pillow, and a folder's use of the cores. Exits 1 on a missed target."""

import io
import math
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageStat

from hagicode_avif import Converter

ROUNDS = 5
SIZE = (1280, 720)
# Two encoders never give the same bytes, so "the same size and quality" has a margin.
SIZE_MARGIN, DECIBEL_MARGIN = 1.05, 0.3
KNOWN_LIMIT = "known limit"


def photo():
    """Detail at every scale, as in a photograph."""
    generator, image = random.Random(1), Image.new("RGB", SIZE, "grey")
    for cell, weight in ((160, 0.9), (40, 0.35), (10, 0.25), (3, 0.12)):
        size = (SIZE[0] // cell, SIZE[1] // cell)
        layer = Image.frombytes("RGB", size, generator.randbytes(size[0] * size[1] * 3))
        layer = layer if cell > 10 else layer.getchannel(0).convert("RGB")
        image = Image.blend(image, layer.resize(SIZE, Image.Resampling.BICUBIC), weight)
    return image.filter(ImageFilter.SHARPEN)


def screenshot():
    generator, image = random.Random(2), Image.new("RGB", SIZE, "#fafafa")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 220, SIZE[1]), "#283040")
    for top in range(10, SIZE[1], 22):
        words = " ".join(generator.choices(["def", "return", "session", "await", "event", "(turn)", "= 42"], k=16))
        draw.text((240, top), words, generator.choice(["#202020", "#0050a0", "#a02020"]), font_size=15)
    return image


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def psnr(source, output):
    difference = ImageChops.difference(*(Image.open(io.BytesIO(data)).convert("RGB") for data in (source, output)))
    return 10 * math.log10(255**2 * 3 / sum(rms**2 for rms in ImageStat.Stat(difference).rms))


def with_pillow(source, **advanced):
    return saved(Image.open(io.BytesIO(source)), "AVIF", quality=60, speed=6, advanced=advanced)


def is_the_known_limit(source, output):
    """libvips always turns off AV1's intra block copy. That must explain the whole difference."""
    size = len(with_pillow(source, **{"enable-intrabc": "0"}))
    print(f"{'':11}Pillow without intra block copy: {size / 1000:.1f} kB")
    return len(output) <= size * SIZE_MARGIN


def against_pillow(converter, name, source):
    encoders = {"hagicode": lambda: converter.convert(source).data, "Pillow": lambda: with_pillow(source)}
    seconds, outputs = dict.fromkeys(encoders, math.inf), {}
    for _ in range(ROUNDS):
        for who, encode in encoders.items():
            started = time.perf_counter()
            outputs[who] = encode()
            seconds[who] = min(seconds[who], time.perf_counter() - started)
    decibels = {who: psnr(source, output) for who, output in outputs.items()}
    for who, output in outputs.items():
        print(f"{name:11}{who:9}{seconds[who]:6.3f} s {len(output) / 1000:7.1f} kB {decibels[who]:6.2f} dB")
    is_as_small = len(outputs["hagicode"]) <= len(outputs["Pillow"]) * SIZE_MARGIN
    if not is_as_small and is_the_known_limit(source, outputs["hagicode"]):
        is_as_small = KNOWN_LIMIT
    return {
        f"{name}: no slower than Pillow": seconds["hagicode"] <= seconds["Pillow"],
        f"{name}: as small as Pillow's": is_as_small,
        f"{name}: as faithful as Pillow's": decibels["hagicode"] >= decibels["Pillow"] - DECIBEL_MARGIN,
    }


def folder(converter, source):
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    with tempfile.TemporaryDirectory() as root:
        for number in range(6 * cores):
            Path(root, f"{number}.jpg").write_bytes(source)
        started, cpu = time.perf_counter(), time.process_time()
        outcomes = converter.convert_folder(root, root)
        seconds = time.perf_counter() - started
        busy = (time.process_time() - cpu) / seconds
    print(f"folder of {len(outcomes)}: {seconds:.2f} s, {busy:.2f} of {cores} cores busy")
    return {"a folder uses all cores": busy >= 0.85 * cores and not any(each.error for each in outcomes)}


def main():
    converter, jpeg = Converter(), saved(photo(), "JPEG", quality=92)
    targets = against_pillow(converter, "photo", jpeg)
    targets |= against_pillow(converter, "screenshot", saved(screenshot(), "PNG"))
    targets |= folder(converter, jpeg)
    for target, met in targets.items():
        print(f"{met if met == KNOWN_LIMIT else 'met' if met else 'MISSED':11}", target)
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
