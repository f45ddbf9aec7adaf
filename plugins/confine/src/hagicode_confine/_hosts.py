"""Which hosts may be reached. A name is parsed here, once, and only the result is ever dialled."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple

from hagicode import InvalidOption

_WEB_PORTS = (443, 80)
_AUTHORITY = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]{1,254}))(?::(?P<port>[0-9]{1,5}))?")
# The last label starts with a letter, since a resolver reads `127.1` and `0x7f000001` as addresses.
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}")
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}
_GLOBAL_SIX = ipaddress.ip_network("2000::/3")  # Leaves out the mapped and translated forms of IPv4.
_TUNNELS = [ipaddress.ip_network(network) for network in ("2002::/16", "2001::/32")]


class Target(NamedTuple):
    host: str
    port: int | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    @property
    def entry(self) -> str:
        """How `hosts` would list it."""
        return str(Target(self.host, None) if self.port in _WEB_PORTS else self)


def parse_target(text: str) -> Target | None:
    if not text.isascii() or not (found := _AUTHORITY.fullmatch(text.lower())):
        return None
    port = int(found["port"]) if found["port"] else None
    if port is not None and not 0 < port < 65536:
        return None
    with contextlib.suppress(ValueError):
        return Target(str(ipaddress.ip_address(found["six"] or found["name"])), port)
    name = (found["name"] or "").removesuffix(".")
    return Target(name, port) if _NAME.fullmatch(name) else None


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if address.version == 6 and (address not in _GLOBAL_SIX or any(address in tunnel for tunnel in _TUNNELS)):
        return False
    return address.is_global and not address.is_multicast


class AllowList:
    def __init__(self, entries: Iterable[str]) -> None:
        self._exact: set[Target] = set()
        self._below: set[Target] = set()
        for entry in entries:
            is_wild = entry.startswith("*.")
            target = parse_target(entry.removeprefix("*."))
            if target is None or (is_wild and not _NAME.fullmatch(target.host)):
                raise InvalidOption(
                    f"`confine`: {entry!r} in `hosts` is no host. "
                    "Write it as example.com, *.example.com, example.com:8443 or [::1]:8080, with no scheme or path."
                )
            ports = _WEB_PORTS if target.port is None else (target.port,)
            (self._below if is_wild else self._exact).update(Target(target.host, port) for port in ports)

    def allows(self, target: Target) -> bool:
        return target in self._exact or any(
            target.port == port and target.host.endswith(f".{host}") for host, port in self._below
        )

    def allows_address(self, address: str, port: int) -> bool:
        """For what an allowed name resolves to."""
        names = [address, "localhost"] if address in _LOOPBACK else [address]
        return _is_public(address) or any(Target(name, port) in self._exact for name in names)

    @property
    def loopback(self) -> list[Target]:
        """Those that are also plain ports inside. Nothing there may listen on a low one."""
        return sorted(each for each in self._exact if each.host in _LOOPBACK and (each.port or 0) >= 1024)
