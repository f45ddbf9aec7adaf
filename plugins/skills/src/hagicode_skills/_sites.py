"""Sites that publish skills under /.well-known, in index version 0.1 or 0.2."""

import hashlib
import re
from typing import Any
from urllib.parse import quote

import anyio.to_thread
import httpx

from hagicode.plugin import as_dicts, as_list, as_str
from hagicode_skills._archives import unpack
from hagicode_skills._errors import AccessDenied, DigestMismatch, InvalidResponse, NotFound
from hagicode_skills._http import Http, Page, TooLarge, linked, shown
from hagicode_skills._manifest import MANIFEST, is_name
from hagicode_skills._rules import MAX_BYTES, check_paths, check_totals, refused, too_large
from hagicode_skills._settings import origin_of
from hagicode_skills._values import Bundle, Index, IndexEntry, SkillFile

_VERSIONS = {None: "0.1", "https://schemas.agentskills.io/discovery/0.2.0/schema.json": "0.2"}
_INDEXES = (".well-known/agent-skills/index.json", ".well-known/skills/index.json")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


async def discover(http: Http, site: httpx.URL) -> Index:
    base, root = str(site).rstrip("/"), origin_of(site)
    if base.endswith("/index.json"):
        candidates = [(base, False)]
    else:
        candidates = [(f"{each}/{index}", each != base) for each in dict.fromkeys([base, root]) for index in _INDEXES]
    problems: list[Exception] = []
    for url, widened in candidates:
        try:
            page = await http.get(httpx.URL(url))
            document = page.json()
        except NotFound:
            continue
        except (AccessDenied, InvalidResponse) as error:
            problems.append(error)  # Object stores answer 403 for a missing file, and web apps their home page.
            continue
        return _read_index(page, document, widened)
    if problems:
        raise problems[0]
    raise NotFound(f"{base} publishes no skills: there is no {candidates[0][0]}. Check the address.")


def _read_index(page: Page, document: dict[str, Any], widened: bool) -> Index:
    schema = document.get("$schema")
    if not isinstance(schema, str | None) or schema not in _VERSIONS:
        raise InvalidResponse(f"{shown(page.url)} has the unknown schema {schema!r}. Upgrade hagicode-skills.")
    if not isinstance(document.get("skills"), list):
        raise page.invalid("a list of skills")
    skills, skipped = [], []
    for fields in as_dicts(document["skills"]):
        try:
            skills.append(_read_entry(page.url, fields, legacy=schema is None))
        except ValueError as error:
            skipped.append((as_str(fields.get("name")), str(error)))
    return Index(
        url=str(page.url), version=_VERSIONS[schema], skills=tuple(skills), skipped=tuple(skipped), widened=widened
    )


def _read_entry(index: httpx.URL, fields: dict[str, Any], *, legacy: bool) -> IndexEntry:
    name, description = as_str(fields.get("name")), as_str(fields.get("description"))
    if not is_name(name):
        raise ValueError("its name is not valid")
    if not 0 < len(description) <= 1024:
        raise ValueError("its description is missing, or longer than 1024 characters")
    if legacy:
        files = tuple(map(as_str, as_list(fields.get("files"))))
        if MANIFEST.lower() not in map(str.lower, files):
            raise ValueError(f"its files do not include {MANIFEST}")
        return IndexEntry(
            name=name, description=description, type="files", url=str(index.join(f"{name}/")), files=files
        )
    kind: Any = fields.get("type")
    digest, url = as_str(fields.get("digest")).lower(), as_str(fields.get("url"))
    if kind not in ("skill-md", "archive"):
        raise ValueError(f"its type {kind!r} is unknown")
    if not url or not _DIGEST.fullmatch(digest):
        raise ValueError("it lacks a url or a sha256 digest")
    return IndexEntry(name=name, description=description, type=kind, url=str(linked(index, url)), digest=digest)


def choose(index: Index, name: str) -> IndexEntry:
    url = httpx.URL(index.url)
    if index.widened:
        raise NotFound(f"That path publishes no skills, but its host does. If you trust it, use {origin_of(url)}.")
    for entry in index.skills:
        if entry.name == name:
            return entry
    if reason := dict(index.skipped).get(name):
        raise refused(reason)
    offered = ", ".join(entry.name for entry in index.skills[:30]) or "none"
    raise NotFound(f"{shown(url)} has no skill {name!r}. It has: {offered}.")


async def download(http: Http, entry: IndexEntry) -> Bundle:
    try:
        if entry.type == "files":
            return Bundle(files=await _download_each(http, entry))
        page = await http.get(httpx.URL(entry.url), limit=MAX_BYTES)
    except TooLarge:
        raise too_large() from None
    actual = f"sha256:{hashlib.sha256(page.content).hexdigest()}"
    if actual != entry.digest:
        raise DigestMismatch(
            f"The digest of {shown(page.url)} is {actual}, but the index says {entry.digest}."
            " Nothing was installed; try again, or tell its publisher."
        )
    if entry.type == "skill-md":
        return Bundle(files=[SkillFile(MANIFEST, page.content)], digest=actual)
    return Bundle(files=await anyio.to_thread.run_sync(unpack, page.content), digest=actual)


async def _download_each(http: Http, entry: IndexEntry) -> list[SkillFile]:
    check_totals(len(entry.files), 0)
    check_paths(entry.files)
    files, room = [], MAX_BYTES
    for path in entry.files:
        page = await http.get(httpx.URL(entry.url + quote(path)), limit=room)
        files.append(SkillFile(path, page.content))
        room -= len(page.content)
    return files
