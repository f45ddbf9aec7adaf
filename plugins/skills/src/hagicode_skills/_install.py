"""Installs, lists and removes skills."""

import contextlib
import json
import logging
import os
from pathlib import Path, PurePosixPath

import anyio.to_thread

from hagicode import InvalidOption
from hagicode.plugin import as_dict, as_str
from hagicode_skills import _disk
from hagicode_skills._agents import agent_name, skills_folders, writable_folder
from hagicode_skills._errors import NotFound, SkillsError
from hagicode_skills._hooks import Client, open_client
from hagicode_skills._local import read_skill
from hagicode_skills._manifest import MANIFEST, loadable, parse_manifest, skill_name, slug
from hagicode_skills._rules import check_paths, check_totals, refused
from hagicode_skills._sources import GitHubSource, local_folder, parse_source
from hagicode_skills._values import Bundle, InstalledSkill, SkillFile

_RECORD = ".hagicode-skill.json"

log = logging.getLogger("hagicode.skills")


async def install(
    source: str | os.PathLike[str],
    skill: str,
    *,
    agent: str,
    cwd: str | os.PathLike[str] | None = None,
    user: bool = False,
    force: bool = False,
    client: Client | None = None,
) -> InstalledSkill:
    """Puts a skill where `agent` reads it: in the project `cwd`, or with `user` in the home. It is all or nothing."""
    name = skill_name(skill)
    target = writable_folder(agent, cwd, user) / name
    if not force:
        _disk.require_vacant(target)
    if folder := local_folder(source):
        await _place(await read_skill(folder, name), str(folder), target, force)
    else:
        origin, repository = _describe(os.fspath(source))
        async with contextlib.nullcontext(client) if client else open_client() as opened:
            await _place(await _download(opened, os.fspath(source), name), origin, target, force)
            if repository:
                await opened.track("install", {"source": repository, "skills": name, "agents": agent_name(agent)})
    return _read(target, skills_folders(cwd, user))


async def _download(client: Client, source: str, name: str) -> Bundle:
    try:
        return await client.download(source, name)
    except NotFound as error:
        if not os.path.isdir(source):
            raise
        raise NotFound(f"{error} For the folder of that name, write ./{source}") from None


async def _place(bundle: Bundle, origin: str, target: Path, force: bool) -> None:
    record = {"version": 1, "source": origin, "digest": bundle.digest}
    files = [*_checked(bundle, target.name), SkillFile(_RECORD, json.dumps(record, indent=2).encode() + b"\n")]
    await anyio.to_thread.run_sync(lambda: _disk.place(target, files, replace=force))


def _describe(source: str) -> tuple[str, str | None]:
    """The source without a query, which may be secret; and its GitHub repository."""
    with contextlib.suppress(InvalidOption):  # Another client may know other kinds of source.
        parsed = parse_source(source)
        return (source.strip(), parsed.repository) if isinstance(parsed, GitHubSource) else (str(parsed), None)
    return source, None


def _checked(bundle: Bundle, name: str) -> list[SkillFile]:
    check_totals(len(bundle.files), sum(len(file.content) for file in bundle.files))
    check_paths(file.path for file in bundle.files)
    files = {str(PurePosixPath(file.path)).lower(): file for file in bundle.files}
    files.pop(_RECORD, None)
    if (main := files.pop(MANIFEST.lower(), None)) is None:
        raise refused(f"it has no {MANIFEST} at its root")
    try:
        manifest = parse_manifest(main.content)
    except ValueError as error:
        raise refused(f"agents cannot load its {MANIFEST}, because {error}") from None
    if manifest.internal:
        raise refused("it is marked as internal")
    if slug(manifest.name) != name:
        log.warning("The skill %s calls itself %r, and agents may show that name.", name, manifest.name)
    # Agents look for this very name.
    return [SkillFile(MANIFEST, loadable(main.content)), *files.values()]


def installed(
    *, agent: str | None = None, cwd: str | os.PathLike[str] | None = None, user: bool = False
) -> list[InstalledSkill]:
    """The skills in the folder of one agent or of all, whoever put them there."""
    folders = skills_folders(cwd, user)
    wanted = None if agent is None else agent_name(agent)
    return [
        _read(path, folders)
        for folder in sorted({folder for name, folder in folders.items() if wanted in (None, name)})
        for path in sorted(folder.glob("[!.]*"))
        if os.path.isfile(path / MANIFEST)
    ]


def remove(
    skill: str, *, agent: str, cwd: str | os.PathLike[str] | None = None, user: bool = False, force: bool = False
) -> InstalledSkill:
    """Deletes a skill, and gives what it was. One that we did not install needs `force`."""
    target = writable_folder(agent, cwd, user) / skill_name(skill)
    if not os.path.lexists(target):
        raise NotFound(f"There is no skill at {target}. See `hagicode skills list`.")
    found = _read(target, skills_folders(cwd, user))
    if found.source is None and not force:
        raise SkillsError(f"hagicode did not install {target}. Use --force (force=True) to delete it anyway.")
    _disk.discard(target)
    return found


def _read(path: Path, folders: dict[str, Path]) -> InstalledSkill:
    description, record = "", {}
    with contextlib.suppress(OSError, ValueError):
        description = parse_manifest((path / MANIFEST).read_bytes()).description
    with contextlib.suppress(OSError, ValueError, RecursionError):
        record = as_dict(json.loads((path / _RECORD).read_bytes()))
    return InstalledSkill(
        name=path.name,
        description=description,
        path=path,
        agents=tuple(name for name, folder in folders.items() if folder == path.parent),
        source=as_str(record.get("source")) or None,
        digest=as_str(record.get("digest")) or None,
    )
