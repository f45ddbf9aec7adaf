"""Reads sources, writes outputs whole or not at all, and pairs the two for a folder."""

import collections
import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

from hagicode_avif._errors import DestinationExists, FileError

# Images that we cannot read are tried too, so that their failure is reported and nobody takes them as converted.
_IMAGE_SUFFIXES = {".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".gif"}
_IMAGE_SUFFIXES |= {".bmp", ".heic", ".heif", ".jxl", ".svg", ".tif", ".tiff"}


def file_error(action: str, error: OSError) -> FileError:
    return FileError(f"Cannot {action}: {error.strerror or error}. Check the path and its permissions.")


def read_at_most(path: Path, size: int) -> bytes:
    chunks = []
    try:
        with path.open("rb") as file:
            while chunk := file.read(min(size, 1 << 24)):  # `read` allocates all that it is asked for.
                chunks.append(chunk)
                size -= len(chunk)
    except OSError as error:
        raise file_error("read it", error) from error
    return b"".join(chunks)


def check_destination(source: Path | None, destination: Path, overwrite: bool) -> None:
    with contextlib.suppress(OSError):
        if source and destination.samefile(source):
            raise DestinationExists("The destination is the source itself. Give another name.")
    if not overwrite and os.path.lexists(destination):
        raise _taken(destination)


def _taken(destination: Path) -> DestinationExists:
    return DestinationExists(f"{destination} already exists. Allow overwriting (--overwrite), or give another name.")


def write_atomically(destination: Path, data: bytes, overwrite: bool) -> None:
    # Not tempfile: its files are private to their owner, whatever the umask says.
    partial = destination.parent / f".{secrets.token_hex(8)}.partial"
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            partial.replace(destination)
        else:
            _publish_if_absent(partial, destination)
    except OSError as error:
        raise file_error(f"write {destination}", error) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _publish_if_absent(partial: Path, destination: Path) -> None:
    try:
        os.link(partial, destination)  # Unlike a rename, this fails if another writer came first.
    except OSError:
        if os.path.lexists(destination):
            raise _taken(destination) from None
        partial.replace(destination)  # FAT and some network shares have no hard links.


def pair_images(source: Path, destination: Path, on_error: Callable[[OSError], None]) -> Iterator[tuple[Path, Path]]:
    """Each image under `source`, with its output at the same place under `destination`."""
    for folder, subfolders, names in os.walk(source, onerror=on_error):
        subfolders.sort()
        images = [path for name in sorted(names) if _is_image(path := Path(folder, name))]
        claims = collections.Counter(name.casefold() for image in images for name in (image.stem, image.name))
        for image in images:
            # logo.png and logo.jpg must not both become logo.avif.
            name = image.stem if claims[image.stem.casefold()] == 1 else image.name
            yield image, destination / image.parent.relative_to(source) / f"{name}.avif"


def _is_image(path: Path) -> bool:
    # macOS leaves a `._NAME` of attributes beside each file that it copies, and opening a pipe would block.
    return (
        path.suffix.lower() in _IMAGE_SUFFIXES
        and not path.name.startswith("._")
        and (os.path.isfile(path) or not os.path.exists(path))
    )
