"""Reads .tar.gz and .zip archives into memory. Nothing here touches the disk."""

import gzip
import io
import stat
import tarfile
import zipfile
import zlib

from hagicode_skills._rules import MAX_BYTES, MAX_FILES, check_totals, not_a_file, refused, safe_path, too_large
from hagicode_skills._values import SkillFile

_LARGEST_TAR = MAX_BYTES + MAX_FILES * 4096  # With headers and padding.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError)


def unpack(archive: bytes) -> list[SkillFile]:
    try:
        if archive.startswith(b"\x1f\x8b"):
            return _untar(archive)
        if archive.startswith(b"PK"):
            return _unzip(archive)
    except _DAMAGE as error:
        raise refused(f"its archive cannot be read ({error})") from error
    raise refused("its archive is neither .tar.gz nor .zip")


def _untar(archive: bytes) -> list[SkillFile]:
    # tarfile would expand a header of any size, so the limit goes on the whole stream.
    expanded = gzip.GzipFile(fileobj=io.BytesIO(archive)).read(_LARGEST_TAR + 1)
    if len(expanded) > _LARGEST_TAR:
        raise too_large()
    files: list[SkillFile] = []
    size = 0
    with tarfile.open(fileobj=io.BytesIO(expanded), mode="r:") as tar:
        for member in tar:
            if member.isdir():
                _check_folder(member.name)
                continue
            reader = tar.extractfile(member) if member.isfile() and member.size >= 0 else None
            if reader is None:
                raise not_a_file(member.name)
            size += member.size
            check_totals(len(files) + 1, size)
            files.append(SkillFile(member.name, reader.read(), executable=bool(member.mode & stat.S_IXUSR)))
    return files


def _unzip(archive: bytes) -> list[SkillFile]:
    files = []
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        # Windows PowerShell writes backslashes.
        members = [(member.filename.replace("\\", "/"), member) for member in opened.infolist()]
        check_totals(sum(not name.endswith("/") for name, _ in members), sum(each.file_size for _, each in members))
        for name, member in members:
            mode = member.external_attr >> 16
            if name.endswith("/"):
                _check_folder(name)
            elif stat.S_IFMT(mode) not in (0, stat.S_IFREG):
                raise not_a_file(name)
            elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise refused(f"{name!r} is compressed with a method other than deflate")  # zipfile cannot bound those.
            else:
                with opened.open(member) as reader:
                    files.append(
                        SkillFile(name, reader.read(member.file_size + 1), executable=bool(mode & stat.S_IXUSR))
                    )
    return files


def _check_folder(name: str) -> None:
    if name not in (".", "./"):
        safe_path(name)
