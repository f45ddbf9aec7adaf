"""Applies the limits, calls the backend and stores its output: for one image or a folder, blocking or not."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from pathlib import Path

import anyio
import attrs
from anyio.lowlevel import RunVar

from hagicode import InvalidOption
from hagicode_avif import _files
from hagicode_avif._backend import load_backend
from hagicode_avif._errors import AvifError, DimensionsTooLarge, EncodeFailed, SourceTooLarge
from hagicode_avif._formats import Format, format_of
from hagicode_avif._options import Options, check_number

StrPath = str | os.PathLike[str]

_DEFAULTS = Options()
_threads: RunVar[anyio.CapacityLimiter] = RunVar("hagicode_avif_threads")


@attrs.frozen(kw_only=True)
class Conversion:
    """An AVIF file's bytes, and what went into it. Sizes in pixels are of the upright image."""

    data: bytes = attrs.field(repr=False)
    width: int
    height: int
    has_alpha: bool
    source_format: Format
    source_width: int
    source_height: int
    source_bytes: int
    seconds: float


@attrs.frozen(kw_only=True)
class Outcome:
    """What became of one image in a folder. With an `error`, nothing was written."""

    source: Path
    destination: Path
    source_bytes: int = 0
    output_bytes: int = 0
    error: AvifError | None = None


class Converter:
    """Holds a backend and limits; share one between threads and tasks. Raises `BackendUnavailable` if none loads."""

    def __init__(
        self,
        *,
        max_bytes: int = 64 * 1024 * 1024,
        max_pixels: int = 64_000_000,
        concurrency: int | None = None,
        backend: str | None = None,
    ) -> None:
        self._concurrency = _cores() if concurrency is None else concurrency
        check_number("max_bytes", max_bytes, 1)
        check_number("max_pixels", max_pixels, 1)
        check_number("concurrency", self._concurrency, 1)
        self._max_bytes, self._max_pixels = max_bytes, max_pixels
        self._slots = threading.Semaphore(self._concurrency)
        self._backend = load_backend(backend)

    @property
    def backend(self) -> str:
        """The name of the backend in use."""
        return self._backend.name

    def convert(
        self,
        source: bytes | StrPath,
        destination: StrPath | None = None,
        *,
        options: Options = _DEFAULTS,
        overwrite: bool = False,
    ) -> Conversion:
        """Converts bytes or a file. A `destination` appears whole or not at all."""
        with _naming(source):
            with self._slots:
                conversion = self._encode(source, destination, options, overwrite)
            if destination is not None:
                _files.write_atomically(Path(destination), conversion.data, overwrite)
        return conversion

    async def convert_async(
        self,
        source: bytes | StrPath,
        destination: StrPath | None = None,
        *,
        options: Options = _DEFAULTS,
        overwrite: bool = False,
    ) -> Conversion:
        """`convert` in a thread. Cancelling returns at once; an encode that has begun runs on and is discarded."""
        wanted = True

        def encode() -> Conversion | None:
            with self._slots:
                return self._encode(source, destination, options, overwrite) if wanted else None

        with _naming(source):
            try:
                conversion = await anyio.to_thread.run_sync(encode, abandon_on_cancel=True, limiter=_thread_limiter())
            finally:
                wanted = False
            assert conversion is not None
            if destination is not None:
                await anyio.to_thread.run_sync(_files.write_atomically, Path(destination), conversion.data, overwrite)
        return conversion

    def convert_folder(
        self,
        source: StrPath,
        destination: StrPath,
        *,
        options: Options = _DEFAULTS,
        overwrite: bool = False,
        on_progress: Callable[[Outcome, int], object] | None = None,
    ) -> list[Outcome]:
        """Converts every image under `source` into the same tree under `destination`, going on past bad ones.

        `on_progress` gets each outcome as it happens, and how many there will be, in the calling thread.
        """
        root, target = Path(source), Path(destination)
        if not os.path.isdir(root):
            raise InvalidOption(f"{root} is not a folder. Check the path.")
        if os.path.exists(target) and not os.path.isdir(target):
            raise InvalidOption(f"{target} is a file, but a folder of images needs a folder as its destination.")

        def convert(image: Path, output: Path) -> Outcome:
            try:
                done = self.convert(image, output, options=options, overwrite=overwrite)
            except AvifError as error:
                return Outcome(source=image, destination=output, error=_without_frames(error))
            return Outcome(
                source=image, destination=output, source_bytes=done.source_bytes, output_bytes=len(done.data)
            )

        def unreadable(cause: OSError) -> Outcome:
            error = _files.file_error("list it", cause)
            error.source = folder = Path(cause.filename)
            return Outcome(source=folder, destination=target / folder.relative_to(root), error=error)

        refusals: list[OSError] = []
        pairs = list(_files.pair_images(root, target, refusals.append))
        pool = futures.ThreadPoolExecutor(self._concurrency)
        try:
            jobs = [pool.submit(unreadable, refusal) for refusal in refusals]
            jobs += [pool.submit(convert, *pair) for pair in pairs]
            for job in futures.as_completed(jobs):
                outcome = job.result()
                if on_progress:
                    on_progress(outcome, len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)
        return [job.result() for job in jobs]

    def _encode(
        self, source: bytes | StrPath, destination: StrPath | None, options: Options, overwrite: bool
    ) -> Conversion:
        started = time.monotonic()
        if destination is not None:
            _files.check_destination(_path_of(source), Path(destination), overwrite)
        if isinstance(source, str | os.PathLike):
            data = _files.read_at_most(Path(source), self._max_bytes + 1)
        else:
            data = bytes(memoryview(source))
        if len(data) > self._max_bytes:
            raise SourceTooLarge(
                f"The source is too large: over {self._max_bytes:,} bytes. Raise the limit (--max-bytes) to allow it."
            )
        format = format_of(data)
        try:
            width, height = self._backend.measure(data, format)
            self._check_pixels("image", width, height)
            if options.resize == "cover" and options.width and options.height:
                self._check_pixels("output", options.width, options.height)
            encoded = self._backend.encode(data, format, options)
        except AvifError:
            raise
        except Exception as error:
            raise EncodeFailed(f"The backend {self.backend} failed: {error!r}. Report it to its authors.") from error
        return Conversion(
            data=encoded.data,
            width=encoded.width,
            height=encoded.height,
            has_alpha=encoded.has_alpha,
            source_format=format,
            source_width=width,
            source_height=height,
            source_bytes=len(data),
            seconds=time.monotonic() - started,
        )

    def _check_pixels(self, what: str, width: int, height: int) -> None:
        if width * height > self._max_pixels:
            raise DimensionsTooLarge(
                f"The {what} is too large: {width}x{height} is over {self._max_pixels:,} pixels. "
                "Raise the limit (--max-pixels) to allow it."
            )


def _path_of(source: bytes | StrPath) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


@contextlib.contextmanager
def _naming(source: bytes | StrPath) -> Iterator[None]:
    try:
        yield
    except AvifError as error:
        error.source = _path_of(source)
        raise


def _without_frames(error: AvifError) -> AvifError:
    """A traceback would keep each bad image's bytes and pixels in memory until the folder is done."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _thread_limiter() -> anyio.CapacityLimiter:
    """Our own, since a queue of images would use up the default one, which the rest of the program needs."""
    if (limiter := _threads.get(None)) is None:
        _threads.set(limiter := anyio.CapacityLimiter(max(32, _cores())))
    return limiter
