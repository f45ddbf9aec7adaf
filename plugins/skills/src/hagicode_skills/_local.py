"""A folder on this machine as a source."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

import anyio.to_thread

from hagicode_skills._choice import choose_folder
from hagicode_skills._errors import NotFound, SkillsError
from hagicode_skills._manifest import MANIFEST, slug
from hagicode_skills._rules import check_totals, not_a_file
from hagicode_skills._values import Bundle, SkillFile

_NEVER_A_SKILLS_OWN = (".git", "__pycache__")
_NOT_SEARCHED = (*_NEVER_A_SKILLS_OWN, "node_modules", ".venv")
_MOST_FOLDERS = 20_000
_NARROW = "Name the skill's own folder."


async def read_skill(source: Path, name: str) -> Bundle:
    if not source.is_dir():
        raise NotFound(f"There is no folder {source}.")
    try:
        manifests = await anyio.to_thread.run_sync(_manifests_in, source)

        async def read(folder: str) -> bytes:
            return manifests[folder]

        is_itself = "" in manifests and slug(source.name) == name
        folder = "" if is_itself else await choose_folder(name, manifests, read, str(source), _NARROW)
        return Bundle(files=await anyio.to_thread.run_sync(_files_in, source / folder))
    except OSError as error:
        raise SkillsError(f"Cannot read {error.filename}: {error.strerror}. Nothing was installed.") from error


def _manifests_in(source: Path) -> dict[str, bytes]:
    found = {}
    for number, (folder, subfolders, files) in enumerate(os.walk(source)):
        if number == _MOST_FOLDERS:
            raise NotFound(f"{source} has more than {_MOST_FOLDERS} folders. {_NARROW}")
        subfolders[:] = sorted(set(subfolders).difference(_NOT_SEARCHED))
        for path in (Path(folder, name) for name in files if name.lower() == MANIFEST.lower()):
            if path.is_file():
                check_totals(1, path.stat().st_size)
                found["/".join(path.parent.relative_to(source).parts)] = path.read_bytes()
    return found


def _files_in(skill: Path) -> list[SkillFile]:
    files: list[SkillFile] = []
    size = 0
    for path in _entries_below(skill):
        name, status = path.relative_to(skill).as_posix(), path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise not_a_file(name)
        check_totals(len(files) + 1, size := size + status.st_size)
        files.append(SkillFile(name, path.read_bytes(), executable=bool(status.st_mode & stat.S_IXUSR)))
    return files


def _entries_below(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in _NEVER_A_SKILLS_OWN:
            yield from _entries_below(path) if path.is_dir() and not path.is_symlink() else [path]
