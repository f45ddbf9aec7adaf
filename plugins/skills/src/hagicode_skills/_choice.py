"""Which of a repository's or a folder's skills a name means."""

import contextlib
import posixpath
from collections.abc import Awaitable, Callable, Mapping

from hagicode_skills._errors import NotFound
from hagicode_skills._manifest import parse_manifest, slug

_MOST_MANIFESTS = 100


async def choose_folder(
    name: str, identities: Mapping[str, object], read: Callable[[str], Awaitable[bytes]], source: str, narrowing: str
) -> str:
    """The folder of that name, or else one whose SKILL.md gives that name.

    `identities` has each folder with a SKILL.md, and what tells copies of that file from others. `read` gives the file.
    """
    folders = sorted(identities, key=_rank)
    if named := [folder for folder in folders if slug(posixpath.basename(folder)) == name]:
        if len({identities[folder] for folder in named if _rank(folder) == _rank(named[0])}) > 1:
            raise NotFound(f"Several skills are called {name!r}: {', '.join(named)}. {narrowing}")
        return named[0]
    offered = []
    for folder in folders[:_MOST_MANIFESTS]:
        with contextlib.suppress(ValueError):
            manifest = parse_manifest(await read(folder))
            if slug(manifest.name) == name:
                return folder
            if not manifest.internal:
                offered.append(slug(manifest.name))
    remedy = narrowing if len(folders) > _MOST_MANIFESTS else f"It has: {', '.join(offered) or 'none'}."
    raise NotFound(f"Found no skill {name!r} in {source}. {remedy}")


def _rank(folder: str) -> tuple[bool, int]:
    """Repositories often keep copies of their skills in agents' hidden folders, and in tests further down."""
    return folder.startswith("."), folder.count("/")
