"""Reads a `.mcp.json`. No message repeats a value, which may be a key."""

import json
import os
from collections.abc import Mapping
from typing import Any

from hagicode import InvalidOption, McpServer
from hagicode_console._view import warn

_MOST_BYTES = 1 << 20
_KEYS_OF_A_COMMAND = ("args", "env", "cwd")
_KEYS = ("type", "command", *_KEYS_OF_A_COMMAND, "url", "headers", "timeout", "disabled")
_TYPES = {"stdio": "stdio", "local": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
# Claude Code, Copilot and Gemini count milliseconds. Cline counts seconds, up to an hour.
_FEWEST_MILLISECONDS, _MOST_SECONDS = 1000, 3600


def read_mcp_config(path: str) -> dict[str, McpServer]:
    document = _load(path)
    entries = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise InvalidOption(f'{path} must hold {{"mcpServers": {{NAME: SERVER}}}}.')
    servers = {}
    for name, entry in entries.items():
        where = f"{path}: the MCP server {name!r}"
        try:
            if server := _server(entry, where):
                servers[name] = server
        except InvalidOption as error:
            raise InvalidOption(f"{where}: {error}") from None
    return servers


def _load(path: str) -> Any:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) <= _MOST_BYTES:
            return json.loads(data, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InvalidOption(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidOption(f"{path} is not valid JSON: {error}.") from None
    raise InvalidOption(f"{path} is larger than {_MOST_BYTES >> 20} MiB, so it is no list of MCP servers.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members and members[key] != value:
            raise ValueError(f"{key!r} is given twice")
        members[key] = value
    return members


def _server(entry: Any, where: str) -> McpServer | None:
    if not isinstance(entry, dict):
        raise InvalidOption("it must be an object, with `command` or `url`.")
    fields = {key.lower(): value for key, value in entry.items() if value is not None}
    if not isinstance(is_disabled := fields.pop("disabled", False), bool):
        raise InvalidOption("`disabled` must be true or false.")
    if is_disabled or fields.get("enabled") is False:
        return None
    fields.pop("enabled", None)
    unused = _KEYS_OF_A_COMMAND if "url" in fields else ("headers",)
    for key in [key for key in fields if key not in _KEYS or key in unused]:
        if fields.pop(key) not in ("", [], {}):
            warn(f"{where}: `{key}` is ignored.")
    for key, value in fields.items():
        if "${input:" in json.dumps(value):
            raise InvalidOption(f"`{key}` has an ${{input:…}}, which only an editor can ask for. Use ${{NAME}}.")
    if "type" in fields:
        fields["type"] = _type(fields["type"])
    if "timeout" in fields:
        fields["timeout"] = _seconds(fields["timeout"], where)
    for key in ("args", "env", "headers"):
        if key in fields:
            fields[key] = _with_scalars_as_text(fields[key])
    return McpServer(**fields, expand=True)


def _type(given: Any) -> str:
    if (type := _TYPES.get("".join(filter(str.isalpha, str(given).lower())))) is None:
        raise InvalidOption("`type` must be stdio, http, streamable-http or sse.")
    return type


def _seconds(given: Any, where: str) -> float:
    given = float(given) if isinstance(given, str) and given.isdecimal() else given
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 < given < 2**31:
        raise InvalidOption("`timeout` must be a positive number of milliseconds, below 2^31.")
    if _FEWEST_MILLISECONDS <= given <= _MOST_SECONDS:
        warn(f"{where}: `timeout` is read as milliseconds, so a call gets {given / 1000:g} s.")
    return given if given < _FEWEST_MILLISECONDS else given / 1000


def _with_scalars_as_text(values: Any) -> Any:
    """People write a port or a switch without quotes."""

    def text(value: Any) -> Any:
        return json.dumps(value) if isinstance(value, int) else value

    if isinstance(values, Mapping):
        return {key: text(value) for key, value in values.items()}
    return list(map(text, values)) if isinstance(values, list) else values
