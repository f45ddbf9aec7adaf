"""One workspace's part of the store. Every lock is an `flock`, which a killed host cannot leave behind."""

import contextlib
import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from hagicode_changes._entries import Pair
from hagicode_changes._errors import Untrackable
from hagicode_changes._objects import Objects, on_disk
from hagicode_changes._workspace import open_folder

FORMAT_VERSION = 1


class Record(msgspec.Struct):
    """What a turn or an undo changed. `removes_work` is for an undo, as against the undo of one."""

    provider: str
    pairs: list[Pair]
    removes_work: bool = False


def usual_place() -> Path:
    state = os.environ.get("XDG_STATE_HOME", "")
    return Path(os.path.realpath(state if os.path.isabs(state) else Path.home() / ".local/state"), "hagicode/changes")


def _place_outside(workspace: Path) -> Path:
    spares = (os.environ.get("TMPDIR") or "/var/tmp", "/var/tmp", "/tmp")
    for place in (
        usual_place(),
        *(Path(os.path.realpath(spare), f"hagicode-changes-{os.getuid()}") for spare in spares),
    ):
        if not place.is_relative_to(workspace):
            return place
    raise Untrackable(f"there is no place outside {workspace} for the store")


def _make_private(place: Path) -> None:
    place.mkdir(0o700, parents=True, exist_ok=True)
    info = place.lstat()
    if not stat.S_ISDIR(info.st_mode) or info.st_uid != os.getuid():
        raise Untrackable(f"the store {place} is not a folder of your own")
    if stat.S_IMODE(info.st_mode) != 0o700:
        place.chmod(0o700)


def try_lock(handle: int, *, alone: bool) -> bool:
    import fcntl  # noqa: PLC0415  (Windows has none, and must get as far as our refusal)

    try:
        fcntl.flock(handle, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_whole(path: Path, data: bytes) -> None:
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(handle, "wb") as target:
            target.write(data)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def new_record_id() -> str:
    """They sort by age."""
    return f"{time.time_ns():016x}{os.urandom(8).hex()}"


class Store:
    """Its users share a lock on its folder. Pruning needs that lock alone."""

    def __init__(self, workspace: Path) -> None:
        self.place = _place_outside(workspace)
        self.folder = self.place / f"v{FORMAT_VERSION}" / hashlib.sha256(bytes(workspace)).hexdigest()[:32]
        self.records, self.notes, self.cache = self.folder / "records", self.folder / "notes", self.folder / "cache"
        self.objects = Objects(self.folder / "objects")

    @contextlib.contextmanager
    def in_use(
        self, check: Callable[[], None] = lambda: None, if_alone: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """`check` is called while it waits, and `if_alone` before it lets others in."""
        _make_private(self.place)
        self.folder.parent.mkdir(0o700, exist_ok=True)
        while True:
            with contextlib.ExitStack() as stack:
                if self._join(stack, if_alone):
                    yield
                    return
            check()
            time.sleep(0.02)

    def _join(self, stack: contextlib.ExitStack, if_alone: Callable[[], None]) -> bool:
        self.folder.mkdir(0o700, exist_ok=True)
        try:
            stack.callback(os.close, handle := open_folder(bytes(self.folder)))
            is_alone = try_lock(handle, alone=True)
            if not (is_alone or try_lock(handle, alone=False)):
                return False
            if not os.path.samestat(os.fstat(handle), self.folder.stat()):
                return False
        except FileNotFoundError:  # Pruned just now.
            return False
        for name in ("objects", "records", "notes"):
            (self.folder / name).mkdir(0o700, exist_ok=True)
        os.utime(handle)
        if is_alone:
            if_alone()
        return try_lock(handle, alone=False)

    @contextlib.contextmanager
    def one_undo_at_a_time(self) -> Iterator[None]:
        handle = open_folder(bytes(self.records))
        try:
            while not try_lock(handle, alone=True):
                time.sleep(0.02)
            yield
        finally:
            os.close(handle)

    def read_record(self, id: str) -> Record:
        return msgspec.msgpack.decode((self.records / id).read_bytes(), type=Record)

    def write_record(self, id: str, record: Record) -> None:
        write_whole(self.records / id, msgspec.msgpack.encode(record))

    def count_growth(self) -> None:
        """The lines of `sizes` add up to what the objects take, so that nobody has to measure them."""
        added, self.objects.added_bytes = self.objects.added_bytes, 0
        if added:
            with open(self.folder / "sizes", "ab") as sizes:
                sizes.write(b"%d\n" % added)


def size_of(folder: Path) -> int:
    """Of one workspace's part."""
    size = 0
    with contextlib.suppress(FileNotFoundError, ValueError):
        size += sum(map(int, (folder / "sizes").read_bytes().split()))
    with contextlib.suppress(FileNotFoundError):
        size += sum(on_disk(path.stat().st_size) for path in (*(folder / "records").iterdir(), folder / "cache"))
    return size
