"""The pattern of `fetch(...)`."""

import contextlib
import ipaddress
import posixpath
import re
import socket
from urllib.parse import unquote, urlsplit

import attrs

from hagicode_policy._patterns.stars import Fit, star_fits

_PORTS = {"http": 80, "https": 443}
_PATTERN = re.compile(r"(?:(https?)://)?([\w*.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}|\*))?(/[^\s?#]*)?", re.IGNORECASE)
# What every URL parser reads alike: no user name, backslash, space or escape before the path.
_CLEAR = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?([/?#][^\x00-\x20\\]*)?", re.IGNORECASE | re.ASCII)


@attrs.frozen
class Address:
    scheme: str
    host: str
    port: int
    path: str
    is_clear: bool


def address_of(url: str | None) -> Address | None:
    if not url:
        return None
    try:
        parts = urlsplit((url if "://" in url else f"https://{url}").strip().replace("\\", "/"))
        host, port = _canonical(unquote(parts.hostname or "")), parts.port
    except ValueError:
        return None
    if not host or parts.scheme not in _PORTS:
        return None
    port = _PORTS[parts.scheme] if port is None else port
    return Address(parts.scheme, host, port, parts.path or "/", bool(_CLEAR.fullmatch(url)))


def _canonical(host: str) -> str:
    """One spelling for each name and each number, such as 127.0.0.1 for 0x7f.1."""
    if ":" in host:
        number = ipaddress.IPv6Address(host.strip("[]"))
        return str(number.ipv4_mapped or number)
    host = host.encode("idna").decode().lower().rstrip(".")
    with contextlib.suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


def _tidy(path: str) -> str:
    return posixpath.normpath("/" + unquote(path).lower().lstrip("/"))


class UrlPattern:
    def __init__(self, text: str) -> None:
        if not (found := _PATTERN.fullmatch(text)):
            raise ValueError("it must be a host, at will with http:// or https://, a port and a path, and no query")
        scheme, host, self._port, self._path = found.groups()
        self._scheme = scheme and scheme.lower()
        try:
            self._host = _canonical(host)
        except ValueError:
            raise ValueError(f"{host!r} is not a host") from None
        self.is_everything = self._host == "*" and self._port in (None, "*") and self._path in (None, "/*")
        self.is_everything &= not scheme

    def allows(self, address: Address) -> bool:
        if not address.is_clear or self._scheme not in (None, address.scheme):
            return False
        if self._port is None and self._host != "*" and address.port != _PORTS[address.scheme]:
            return False
        if self._path and (".." in unquote(unquote(address.path)) or not star_fits(self._path, address.path)):
            return False
        return self._is_at(address)

    def catches(self, address: Address | None) -> Fit:
        if address is None:
            return Fit.YES if self.is_everything else Fit.MAYBE
        path = _tidy(address.path)
        is_on_path = not self._path or any(star_fits(_tidy(self._path), form) for form in (path, f"{path}/"))
        if is_on_path and self._is_at(address):
            return Fit.YES
        return Fit.NO if address.is_clear else Fit.MAYBE

    def _is_at(self, address: Address) -> bool:
        return star_fits(self._host, address.host) and (self._port in (None, "*") or int(self._port) == address.port)
