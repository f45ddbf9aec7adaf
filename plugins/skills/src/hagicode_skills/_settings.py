"""Endpoints, the token and limits."""

import math
import os
import re
from collections.abc import Iterable
from typing import Any

import attrs
import httpx

from hagicode import InvalidOption

_GITHUB_API = "https://api.github.com"


def web_url(text: str) -> httpx.URL:
    """Raises without repeating `text`, which may hold a password."""
    try:
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable:
        raise InvalidOption("An address must be a URL such as https://example.com.")
    if url.userinfo:
        raise InvalidOption(f"Leave the user name and password out of the URL for {url.host}.")
    return url


def origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def opted_out() -> str | None:
    """The variable that forbids telemetry and audits, if one is set."""
    names = ("DO_NOT_TRACK", "DISABLE_TELEMETRY")
    return next((name for name in names if os.environ.get(name, "").lower() not in ("", "0", "false")), None)


def _from_environment(*names: str, default: str | None = None) -> Any:
    return attrs.Factory(lambda: next(filter(None, map(os.environ.get, names)), default))


def _raw_url(settings: "Settings") -> str | None:
    # Another GitHub's repositories are not on the public file host, which should not learn their names either.
    public = settings.github_api_url.rstrip("/") == _GITHUB_API
    return os.environ.get("HAGICODE_SKILLS_GITHUB_RAW_URL") or ("https://raw.githubusercontent.com" if public else None)


def _token(text: str | None) -> str | None:
    token = (text or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InvalidOption("The GitHub token has a space or a character outside ASCII in it. Copy it again.")
    return token or None


def _origins(urls: Iterable[str]) -> tuple[str, ...]:
    return tuple(origin_of(web_url(url)) for url in ([urls] if isinstance(urls, str) else urls))


@attrs.frozen(kw_only=True)
class Settings:
    """docs/skills.md explains each field. The endpoints and the token default to environment variables."""

    search_url: str = _from_environment("HAGICODE_SKILLS_SEARCH_URL", default="https://skills.sh/api/search")
    audit_url: str = _from_environment("HAGICODE_SKILLS_AUDIT_URL", default="https://www.skills.sh/tele/audit")
    telemetry_url: str = _from_environment("HAGICODE_SKILLS_TELEMETRY_URL", default="https://www.skills.sh/tele/t")
    github_api_url: str = _from_environment("HAGICODE_SKILLS_GITHUB_API_URL", "GITHUB_API_URL", default=_GITHUB_API)
    github_raw_url: str | None = attrs.field(default=attrs.Factory(_raw_url, takes_self=True))
    github_token: str | None = attrs.field(
        default=_from_environment("GITHUB_TOKEN", "GH_TOKEN"), converter=_token, repr=False
    )
    telemetry: bool = False
    timeout: float = 10
    download_timeout: float = 300
    retries: int = 2
    allowed_origins: tuple[str, ...] = attrs.field(default=(), converter=_origins)

    def __attrs_post_init__(self) -> None:
        for name in ("search_url", "audit_url", "telemetry_url", "github_api_url", "github_raw_url"):
            try:
                if (url := getattr(self, name)) is not None:
                    web_url(url)
            except InvalidOption as error:
                raise InvalidOption(f"{name} is wrong. {error}") from None
        for name in ("timeout", "download_timeout"):
            if not 0 < getattr(self, name) < math.inf:
                raise InvalidOption(f"{name} must be a positive number of seconds.")
        if not 0 <= self.retries <= 10:
            raise InvalidOption("retries must be from 0 to 10.")
