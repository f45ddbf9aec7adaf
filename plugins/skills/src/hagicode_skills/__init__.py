"""Finds and installs agent skills. docs/skills.md is the guide."""

from hagicode_skills._client import HttpClient
from hagicode_skills._errors import (
    AccessDenied,
    AlreadyInstalled,
    DigestMismatch,
    InvalidResponse,
    InvalidSkill,
    NotFound,
    RateLimited,
    RequestFailed,
    RequestTimeout,
    SkillsError,
)
from hagicode_skills._hooks import Client, open_client
from hagicode_skills._install import install, installed, remove
from hagicode_skills._settings import Settings
from hagicode_skills._values import (
    Audit,
    Bundle,
    Index,
    IndexEntry,
    InstalledSkill,
    Repository,
    SearchHit,
    SkillFile,
    Tree,
    TreeEntry,
)

__all__ = [
    "AccessDenied",
    "AlreadyInstalled",
    "Audit",
    "Bundle",
    "Client",
    "DigestMismatch",
    "HttpClient",
    "Index",
    "IndexEntry",
    "InstalledSkill",
    "InvalidResponse",
    "InvalidSkill",
    "NotFound",
    "RateLimited",
    "Repository",
    "RequestFailed",
    "RequestTimeout",
    "SearchHit",
    "Settings",
    "SkillFile",
    "SkillsError",
    "Tree",
    "TreeEntry",
    "install",
    "installed",
    "open_client",
    "remove",
]
