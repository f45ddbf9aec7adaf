"""What the client and the installer give back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs


@attrs.frozen(kw_only=True)
class SearchHit:
    id: str
    name: str
    source: str | None = None
    installs: int = 0


@attrs.frozen(kw_only=True)
class Audit:
    """One auditor's verdict on one skill."""

    skill: str
    auditor: str
    risk: str
    alerts: int | None = None
    score: float | None = None
    analyzed_at: str | None = None


@attrs.frozen(kw_only=True)
class IndexEntry:
    """A skill that a site publishes. In a version 0.1 index the type is "files", and `url` is their folder."""

    name: str
    description: str
    type: Literal["skill-md", "archive", "files"]
    url: str
    digest: str | None = None
    files: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Index:
    """A site's skills. `widened` says that the path asked for had no index, and this one is the whole host's.

    `skipped` has a name and a reason for each entry that cannot be used.
    """

    url: str
    version: str
    skills: tuple[IndexEntry, ...]
    skipped: tuple[tuple[str, str], ...] = ()
    widened: bool = False


@attrs.frozen(kw_only=True)
class Repository:
    name: str
    private: bool
    default_branch: str
    description: str = ""
    stars: int = 0


@attrs.frozen(kw_only=True)
class TreeEntry:
    path: str
    type: str
    mode: str
    sha: str
    size: int = 0


@attrs.frozen(kw_only=True)
class Tree:
    ref: str
    sha: str
    entries: tuple[TreeEntry, ...]


@attrs.frozen
class SkillFile:
    path: str
    content: bytes = attrs.field(repr=False)
    executable: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen(kw_only=True)
class Bundle:
    """A downloaded skill. `digest` is the one that it was verified against, or `None` if the source gave none."""

    files: Sequence[SkillFile]
    digest: str | None = None


@attrs.frozen(kw_only=True)
class InstalledSkill:
    """A skill on disk, and the agents that its folder serves. `source` is `None` if we did not install it."""

    name: str
    description: str
    path: Path
    agents: tuple[str, ...]
    source: str | None
    digest: str | None
