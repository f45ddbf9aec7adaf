"""Contents, as Git's loose blobs. They are streamed, which dulwich's object store cannot do."""

import contextlib
import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from hagicode_changes._errors import UndoUnavailable

_CHUNK = 1 << 20
_BLOCK = 4096


class Shrunk(OSError):
    """The file became shorter while it was read."""


def _blob(source: BinaryIO, check: Callable[[], None]) -> Iterator[bytes]:
    left = source.seek(0, os.SEEK_END)
    source.seek(0)
    yield b"blob %d\0" % left
    while left:
        check()
        if not (chunk := source.read(min(left, _CHUNK))):
            raise Shrunk("A file became shorter while it was read")
        left -= len(chunk)
        yield chunk


def digest_of(source: BinaryIO, check: Callable[[], None] = lambda: None) -> bytes:
    """`check` is called between chunks, and may raise."""
    sha = hashlib.sha1(usedforsecurity=False)
    for chunk in _blob(source, check):
        sha.update(chunk)
    return sha.digest()


def on_disk(size: int) -> int:
    return size + -size % _BLOCK


class Objects:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self.added_bytes = 0

    def add(self, source: BinaryIO, check: Callable[[], None] = lambda: None, *, durable: bool = False) -> bytes:
        """A `durable` one is about to be the only copy, so it is written anew, and through to the disk."""
        with contextlib.suppress(FileNotFoundError):
            # A crash of the machine can leave an empty one.
            if not durable and os.stat(self._path(digest := digest_of(source, check))).st_size:
                return digest
        # Large files are mostly compressed already, and trying again would take ten times as long.
        packer = zlib.compressobj(1 if source.seek(0, os.SEEK_END) <= _CHUNK else 0)
        sha = hashlib.sha1(usedforsecurity=False)
        handle, draft = tempfile.mkstemp(dir=self._folder)
        try:
            with open(handle, "wb") as target:
                for chunk in _blob(source, check):
                    sha.update(chunk)
                    target.write(packer.compress(chunk))
                target.write(packer.flush())
                self.added_bytes += on_disk(target.tell())
                if durable:
                    target.flush()
                    os.fsync(handle)
            path = self._path(sha.digest())
            with contextlib.suppress(FileExistsError):
                os.mkdir(os.path.dirname(path), 0o700)
            os.replace(draft, path)
        except BaseException:
            os.unlink(draft)
            raise
        return sha.digest()

    def chunks(self, digest: bytes) -> Iterator[bytes]:
        """Raises at the end if they were not the content."""
        unpacker, sha = zlib.decompressobj(), hashlib.sha1(usedforsecurity=False)
        with contextlib.suppress(FileNotFoundError, zlib.error), open(self._path(digest), "rb") as source:
            is_first = True
            while packed := source.read(_CHUNK):
                sha.update(chunk := unpacker.decompress(packed))
                yield chunk.partition(b"\0")[2] if is_first else chunk
                is_first = False
        if sha.digest() != digest:
            raise UndoUnavailable(f"The store is damaged: {self._path(digest)} is missing or altered.")

    def read(self, digest: bytes) -> bytes:
        return b"".join(self.chunks(digest))

    def keep_only(self, digests: Iterable[bytes]) -> int:
        """Gives the bytes that remain."""
        wanted, size = set(map(self._path, digests)), 0
        for folder, _, names in os.walk(self._folder):
            for path in (os.path.join(folder, name) for name in names):
                if path in wanted:
                    size += on_disk(os.stat(path).st_size)
                else:
                    os.unlink(path)
        return size

    def _path(self, digest: bytes) -> str:
        return f"{self._folder}/{digest[:1].hex()}/{digest[1:].hex()}"
