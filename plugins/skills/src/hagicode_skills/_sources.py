"""What people type as a skill's source."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import attrs
import httpx

from hagicode import InvalidOption
from hagicode_skills._settings import web_url

_GITHUB_HOST = re.compile(r"(?:https?://)?(?:www\.)?github\.com/|git@github\.com:|github:", re.IGNORECASE)
_REPOSITORY = re.compile(r"(?P<owner>[\w-]+)/(?P<name>[\w.-]+?)(?:\.git)?(?:/(?P<rest>.*))?", re.ASCII)
_PAGE = re.compile(r"(?:tree|blob)/(?P<ref>[^/]+)(?:/(?P<path>.*))?")
_SITE = re.compile(r"https?://|(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?(?:/|$)", re.IGNORECASE)
_PATH = re.compile(r"\.{1,2}(?:[/\\]|$)|[~/\\]|[A-Za-z]:[/\\]")


@attrs.frozen
class GitHubSource:
    repository: str
    ref: str | None
    path: str


def local_folder(source: str | os.PathLike[str]) -> Path | None:
    """Text that could name a site or a repository does, whatever the current folder holds."""
    if isinstance(source, str) and not _PATH.match(source):
        is_remote = _GITHUB_HOST.match(source) or _SITE.match(source) or _REPOSITORY.fullmatch(source)
        if is_remote or not os.path.isdir(source):
            return None
    return Path(os.path.abspath(os.path.expanduser(source)))


def parse_source(text: str) -> GitHubSource | httpx.URL:
    text = text.strip()
    host = _GITHUB_HOST.match(text)
    if not host and _SITE.match(text):
        return web_url(text if "://" in text else f"https://{text}").copy_with(query=None, fragment=None)
    address, _, ref = text[host.end() if host else 0 :].partition("#")
    match = _REPOSITORY.fullmatch(address.partition("?")[0])
    if not match or {".", ".."} & {match["name"], *ref.split("/")}:
        raise InvalidOption(
            "A source is a site such as https://example.com, or a GitHub repository as OWNER/NAME. "
            "A skill can also be installed from a folder, such as ./skills."
        )
    path = match["rest"] or ""
    if host and (page := _PAGE.fullmatch(path)):
        ref, path = unquote(page["ref"]), unquote(page["path"] or "")
    folder = re.sub(r"(^|/)skill\.md$", "", path, flags=re.IGNORECASE).strip("/")
    return GitHubSource(f"{match['owner']}/{match['name']}", ref or None, folder)


def site_url(text: str) -> httpx.URL:
    source = parse_source(text)
    if isinstance(source, GitHubSource):
        raise InvalidOption(f"{source.repository} is a GitHub repository. Give a site, such as https://example.com.")
    return source


def github_source(text: str) -> GitHubSource:
    source = parse_source(text)
    if not isinstance(source, GitHubSource):
        raise InvalidOption(f"{source} is a site. Give a GitHub repository, as OWNER/NAME.")
    return source
