"""Finds the keys that a session holds, so that they can be kept out of what we report."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

import attrs

from hagicode._options import McpServer, Options
from hagicode._variables import names_in

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTHORIZATION|COOKIE", re.IGNORECASE)
_URL_WITH_PASSWORD = re.compile(r"\w+://[^/:@]*:([^/@]+)@")
_SHORTEST = 6  # Anything shorter is a switch such as "true", and masking it would mangle ordinary text.


def secrets_in(options: Options, env: Mapping[str, str]) -> tuple[str, ...]:
    """The keys among these options and variables. Longest first, so that one containing another is masked whole."""
    found = [getattr(options, field.name) for field in attrs.fields(type(options)) if field.metadata.get("secret")]
    found += [key for value in options.plugin_options.values() if not isinstance(value, str) for key in keys_in(value)]
    named = list(env.items())
    for server in options.mcp_servers.values():
        named += [*server.env.items(), *server.headers.items()]
        found += _filled_in(server, env) if server.expand else ()
    texts = [*(value for _, value in named), *(server.url for server in options.mcp_servers.values())]
    texts += attrs.astuple(options, recurse=False)
    found += [login[1] for text in texts if isinstance(text, str) and (login := _URL_WITH_PASSWORD.match(text))]
    for name, value in named:
        if _SECRET_NAME.search(name) and not value.isdigit():
            found += [value, value.removeprefix("Bearer ")]
    keys = {value for value in found if isinstance(value, str) and len(value) >= _SHORTEST}
    return tuple(sorted(keys, key=len, reverse=True))


def _filled_in(server: McpServer, env: Mapping[str, str]) -> Iterator[str]:
    """Whatever its name, a variable that was kept out of a server's settings may be a key. A path is not."""
    for text in (*server.args, *server.env.values(), server.url or "", *server.headers.values()):
        for value in filter(None, map(env.get, names_in(text))):
            if not (os.path.isabs(value) and os.path.exists(value)):
                yield from (value, value.removeprefix("Bearer "), value.replace("$", "%24"))


def keys_in(value: object) -> Iterator[str]:
    """The keys in a secret option: itself if it is text, and else those of its members that are named like one."""
    if isinstance(value, str) and len(value) >= _SHORTEST:
        yield value
    members = attrs.asdict(value, recurse=False) if attrs.has(type(value)) else value  # type: ignore[arg-type]
    for name, member in members.items() if isinstance(members, Mapping) else ():
        if _SECRET_NAME.search(str(name)) or not isinstance(member, str):
            yield from keys_in(member)
        elif login := _URL_WITH_PASSWORD.match(member):
            yield from keys_in(login[1])


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "<secret>")
    return text
