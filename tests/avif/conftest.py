import io
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from hagicode_avif import Converter


@pytest.fixture(scope="session")
def converter():
    return Converter()


@pytest.fixture
def saved():
    """Pillow makes the sources and reads the outputs, so that libvips never checks its own work."""

    def save(image, format="PNG", **options):
        buffer = io.BytesIO()
        image.save(buffer, format, **options)
        return buffer.getvalue()

    return save


@pytest.fixture
def noise():
    return Image.frombytes("RGB", (96, 64), random.Random(1).randbytes(96 * 64 * 3))


@pytest.fixture
def png(saved):
    return saved(Image.new("RGB", (32, 16), "red"))


@pytest.fixture
def hagicode(tmp_path):
    def run(*arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        program = Path(sys.executable).with_name("hagicode")
        return subprocess.run([program, *arguments], cwd=tmp_path, text=True, env=os.environ | (env or {}), **options)

    return run
