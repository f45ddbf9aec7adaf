"""`hagicode serve`."""

import ctypes
import ipaddress
import logging
import os
import secrets
import sys
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import click

import hagicode
from hagicode import InvalidOption, Provider
from hagicode.plugin import load_provider
from hagicode_console import limit_flags, parse_settings, with_limits

_VARIABLE = "HAGICODE_TOKEN"
_MODES = click.Choice(["ask", "edits", "allow"], case_sensitive=False)


@click.command()
@click.option("-C", "--cwd", "folders", multiple=True, metavar="DIR", help="A folder that agents may work under.")
@click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="One more name that clients may use.")
@click.option("--provider", "names", multiple=True, metavar="NAME", help="Offer only these. By default, all.")
@click.option("--permissions", type=_MODES, default="ask", show_default=True, help="The widest that a chat may have.")
@click.option(
    "-o", "--option", "settings", multiple=True, metavar="[PROVIDER:]KEY=VALUE", help="An option for all, or for one."
)
@limit_flags
@click.option("--max-agents", type=click.IntRange(1), default=50, show_default=True, help="How many run at once.")
@click.option("--store", metavar="DIR", help="Where chats are kept. By default, in your data folder.")
def serve(
    folders: Sequence[str],
    port: int,
    host: str,
    names: Sequence[str],
    settings: Sequence[str],
    limits: dict[str, Any],
    **others: Any,
) -> None:
    """Serve agents over HTTP, with a page. The token is HAGICODE_TOKEN, or a new one."""
    from hagicode_server._server import Server  # noqa: PLC0415  (slow to import)

    logging.getLogger("hagicode.server").addHandler(logging.StreamHandler())
    given = _take_token()
    token = given or secrets.token_urlsafe(32)
    offered = [load_provider(name)[0] for name in names] or [one for one in hagicode.providers() if not one.error]
    own = _settings_of_each(offered, settings)
    providers = {one.name: with_limits(one, parse_settings(one, own[one.name]), limits) for one in offered}
    server = Server(token=token, folders=folders or ["."], providers=providers, **others)

    def announce(url: str) -> None:
        # A token that the operator chose stays out of the output, which may be a log.
        click.echo(f"Open {url} and give the token from {_VARIABLE}." if given else f"Open {url}#token={token}")
        if host in ("", "0.0.0.0", "::") or not ipaddress.ip_address(urlsplit(url).hostname or "").is_loopback:
            click.echo("Other machines can reach this server, and it has no TLS. See docs/server.md.", err=True)

    raise click.exceptions.Exit(128 + server.serve(host, port, announce))


def _take_token() -> str:
    token = os.environ.get(_VARIABLE, "")
    if token and sys.platform != "win32":
        # Unsetting it is not enough: an agent could read it from this process's first environment, under /proc.
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_void_p
        ctypes.memset(getenv(_VARIABLE.encode()), 0, len(os.fsencode(token)))
    os.environ.pop(_VARIABLE, None)
    return token.strip()


def _settings_of_each(offered: Sequence[Provider], settings: Sequence[str]) -> dict[str, list[str]]:
    each: dict[str, list[str]] = {provider.name: [] for provider in offered}
    for setting in settings:
        names = list(each)
        if ":" in setting.partition("=")[0]:
            name, setting = setting.split(":", 1)  # noqa: PLW2901
            names = [load_provider(name)[0].name]
            if names[0] not in each:
                raise InvalidOption(f"-o names {names[0]}, which is not offered. Add --provider {names[0]}.")
        for name in names:
            each[name].append(setting)
    return each
