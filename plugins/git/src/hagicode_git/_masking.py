"""Keeps the credentials in URLs out of what we report."""

import re

_LOGIN = re.compile(
    r"""
    (?P<scheme> [a-z][a-z0-9+.-]{0,30}:// )
    (?P<login>
        [^/:\[\n]* : (?!\d*/) .*    # A password may hold a raw / or @. Digits alone are a port.
      | [^/\n]*
    ) @
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SCP_PASSWORD = re.compile(r"^[^/:@\s]+:[^/\s]+@(?=[^/@\s]+:)")
_QUERY = re.compile(r"(://[^\s?]*\?)\S+")


def masked(text: str) -> str:
    """A URL, or a message that may quote one. Over HTTP a user name alone is often a token, so it goes as well."""
    return _QUERY.sub(r"\1***", _SCP_PASSWORD.sub("***@", _LOGIN.sub(_without_login, text)))


def _without_login(match: re.Match[str]) -> str:
    is_ssh_user = "ssh" in match["scheme"].lower() and ":" not in match["login"]
    return match[0] if is_ssh_user else f"{match['scheme']}***@"
