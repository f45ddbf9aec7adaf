"""The value of `endpoint=`. No message here repeats a value, since any of them may be a key in the wrong place."""

import re
from collections.abc import Mapping
from typing import Any, get_args
from urllib.parse import urlsplit

import attrs

from hagicode import InvalidOption
from hagicode.plugin import Dialect

_PRINTABLE = re.compile(r"[!-~]+")


def _checked_url(url: str) -> str:
    example = 'such as "https://api.openai.com"'
    if not isinstance(url, str):
        raise InvalidOption(f"The endpoint's `url` must be text, {example}.")
    url = url.strip()
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not _PRINTABLE.fullmatch(url):
        raise InvalidOption(f"The endpoint's `url` must be an http or https address in ASCII, {example}.")
    if "@" in parts.netloc:
        raise InvalidOption("The endpoint's `url` holds a login. Take it out, and give the key as `key`.")
    if "?" in url or "#" in url:
        raise InvalidOption("The endpoint's `url` cannot have a query or a fragment. Give the key as `key`.")
    return url.rstrip("/")


def _checked_key(key: str) -> str:
    if not isinstance(key, str) or not key:
        raise InvalidOption('The endpoint\'s `key` is empty, or is not text. For a server without keys, give "none".')
    if not _PRINTABLE.fullmatch(key):
        raise InvalidOption(
            "The endpoint's `key` holds a line break, a space or a character outside ASCII. "
            "If it was read from a file, strip it."
        )
    return key


def _checked_api(api: str | None) -> Dialect | None:
    if api is None:
        return None
    dialects: tuple[Dialect, ...] = get_args(Dialect)
    for dialect in dialects:
        if dialect == str(api).strip().lower():
            return dialect
    raise InvalidOption(f"The endpoint's `api` must be one of: {', '.join(dialects)}.")


@attrs.frozen
class Endpoint:
    """Where the model is, and its key. `api` picks a dialect where the CLI speaks several."""

    url: str = attrs.field(converter=_checked_url)
    key: str = attrs.field(converter=_checked_key, repr=False)
    api: Dialect | None = attrs.field(default=None, converter=_checked_api)


def endpoint_of(given: Endpoint | Mapping[str, Any]) -> Endpoint:
    if isinstance(given, Endpoint):
        return given
    if not {"url", "key"} <= given.keys() <= attrs.fields_dict(Endpoint).keys():
        raise InvalidOption("`endpoint` needs `url` and `key`, and takes nothing else but `api`.")
    return Endpoint(**given)
