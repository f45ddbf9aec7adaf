"""Codex's settings as the thread will see them: the user's layers, and the caller's `config` over those."""

from collections.abc import Mapping
from typing import Any

from hagicode.plugin import as_dict, as_dicts, as_str

Table = dict[str, Any]


def merged(*tables: Mapping[str, Any]) -> Table:
    """Later tables win, at any depth."""
    result: Table = {}
    for table in tables:
        for key, value in table.items():
            result[key] = merged(as_dict(result.get(key)), value) if isinstance(value, Mapping) else value
    return result


def nested(dotted: Mapping[str, Any]) -> Table:
    tables = []
    for key, value in dotted.items():
        table = value
        for part in reversed(key.split(".")):
            table = {part: table}
        tables.append(table)
    return merged(*tables)


def layers_in_force(reply: Table, trust_project: bool | None) -> list[Table]:
    """From `config/read`, weakest first. That call knows only the user's own list of trusted projects."""

    def counts(layer: Table) -> bool:
        if project_folder(layer) and trust_project is not None:
            return trust_project
        return not layer.get("disabledReason")

    return [layer for layer in reversed(as_dicts(reply.get("layers"))) if counts(layer)]


def config_of(layers: list[Table]) -> Table:
    return merged(*(as_dict(layer.get("config")) for layer in layers))


def project_folder(layer: Table) -> str:
    """Empty for a layer that is not the checkout's."""
    return as_str(as_dict(layer.get("name")).get("dotCodexFolder"))
