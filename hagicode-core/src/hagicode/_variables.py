"""`${NAME}` and `${NAME:-default}` in an MCP server's settings."""

import re
from collections.abc import Iterator, Mapping

from hagicode._errors import InvalidOption

_REFERENCE = re.compile(r"\$\{(?:env:)?(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?P<default>[^}]*))?\}")


def names_in(text: str) -> Iterator[str]:
    return (reference["name"] for reference in _REFERENCE.finditer(text))


def expanded(text: str, env: Mapping[str, str], where: str) -> str:
    """In one pass, so what a variable holds is never expanded."""

    def value_of(reference: re.Match[str]) -> str:
        name, default = reference["name"], reference["default"]
        if default is not None and "${" in default:
            raise InvalidOption(f"{where} has a variable in the default of {name}. Give a plain default.")
        if default is None and name not in env:
            raise InvalidOption(f"{where} needs the variable {name}. Set it, or write ${{{name}:-default}}.")
        return env[name] if default is None else env.get(name) or default

    return _REFERENCE.sub(value_of, text)
