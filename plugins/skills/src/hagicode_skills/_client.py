"""The built-in client."""

import os
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Self

import httpx

from hagicode import HagicodeError, InvalidOption, UsageError
from hagicode.plugin import as_dict, as_dicts, as_float, as_int, as_str, hookimpl
from hagicode_skills import _sites
from hagicode_skills._github import GitHub
from hagicode_skills._http import Http, Page, deadline
from hagicode_skills._manifest import skill_name
from hagicode_skills._settings import Settings, opted_out
from hagicode_skills._sources import GitHubSource, github_source, parse_source, site_url
from hagicode_skills._values import Audit, Bundle, Index, Repository, SearchHit, Tree

_TELEMETRY_TIMEOUT = 3


class HttpClient:
    """The `Client` on httpx. Use it in `async with`; a replacement may subclass it."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.__http = Http(self.settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.__http.aclose()

    async def __query(self, endpoint: str, fields: Mapping[str, str], *, retry: bool = True) -> Page:
        try:
            url = httpx.URL(endpoint).copy_merge_params(fields)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise InvalidOption(f"That cannot be sent in a URL: {error}. Shorten or retype it.") from None
        with deadline(self.settings.timeout, f"Asking {url.host}"):
            return await self.__http.get(url, retry=retry)

    async def search(self, query: str, *, limit: int = 20, owner: str | None = None) -> list[SearchHit]:
        if not query.strip() or limit < 1:
            raise InvalidOption("A search needs some words, and a limit of 1 or more.")
        asked = {"q": query.strip(), "limit": str(limit)} | ({"owner": owner} if owner else {})
        page = await self.__query(self.settings.search_url, asked)
        if not isinstance(found := page.json().get("skills"), list):
            raise page.invalid("a list of skills")
        hits = [
            SearchHit(
                id=as_str(fields.get("id")),
                name=name,
                source=as_str(fields.get("source")) or None,
                installs=as_int(fields.get("installs")) or 0,
            )
            for fields in as_dicts(found)
            if (name := as_str(fields.get("name")))
        ]
        await self.track("find", {"query": query, "resultCount": str(len(hits))})
        return sorted(hits, key=lambda hit: -hit.installs)[:limit]

    async def discover(self, site: str) -> Index:
        url = site_url(site)
        with deadline(self.settings.timeout, f"Looking for skills at {url}"):
            return await _sites.discover(self.__http, url)

    async def audit(self, source: str, skills: Iterable[str]) -> list[Audit]:
        if variable := opted_out():
            raise UsageError(f"An audit tells a third party which skills you use, and {variable} is set. Unset it.")
        names = [skill_name(name) for name in ([skills] if isinstance(skills, str) else skills)]
        if not names:
            raise InvalidOption("Name at least one skill to audit.")
        parsed = parse_source(source)
        asked = {"source": parsed.repository if isinstance(parsed, GitHubSource) else parsed.host}
        document = (await self.__query(self.settings.audit_url, asked | {"skills": ",".join(names)})).json()
        return [
            Audit(
                skill=name,
                auditor=auditor,
                risk=as_str(verdict.get("risk")) or "unknown",
                alerts=as_int(verdict.get("alerts")),
                score=as_float(verdict.get("score")),
                analyzed_at=as_str(verdict.get("analyzedAt")) or None,
            )
            for name in names
            for auditor, verdict in as_dict(document.get(name)).items()
            if isinstance(verdict, dict)
        ]

    async def track(self, event: str, fields: Mapping[str, str]) -> bool:
        if not self.settings.telemetry or opted_out():
            return False
        common = {"event": event, "v": metadata.version("hagicode-skills")}
        if os.environ.get("CI"):
            common["ci"] = "1"
        try:
            with deadline(_TELEMETRY_TIMEOUT, "Telemetry"):
                if event == "install" and (await self.repository(fields.get("source", ""))).private:
                    return False
                await self.__query(self.settings.telemetry_url, {**fields, **common}, retry=False)
        except HagicodeError:
            return False
        return True

    async def repository(self, source: str) -> Repository:
        with deadline(self.settings.timeout, "Asking GitHub"):
            return await GitHub(self.__http, self.settings, github_source(source)).repository()

    async def tree(self, source: str) -> Tree:
        with deadline(self.settings.download_timeout, "Listing the repository"):
            return await GitHub(self.__http, self.settings, github_source(source)).tree()

    async def download(self, source: str, skill: str) -> Bundle:
        parsed, name = parse_source(source), skill_name(skill)
        with deadline(self.settings.download_timeout, f"Downloading {name}"):
            if isinstance(parsed, GitHubSource):
                return await GitHub(self.__http, self.settings, parsed).download(name)
            return await _sites.download(self.__http, _sites.choose(await self.discover(source), name))


@hookimpl(trylast=True)
def open_skills_client(settings: Settings) -> HttpClient:
    return HttpClient(settings)
