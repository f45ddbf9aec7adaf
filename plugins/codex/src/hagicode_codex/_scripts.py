"""Follows the scripts through which Codex's own models use their tools.

A script that yields is a cell, which lives on after its turn and resumes its calls in the next one. Only an interrupt
of a running turn or the end of the process stops it, and only the model's raw items show it.
"""

import contextlib
import json
import re
from typing import Any

import attrs
from attrs import field

from hagicode.plugin import as_dict, as_str, text_of

_YIELDED = re.compile(r"Script running with cell ID (\S+)")
_OVER = ("Script completed", "Script failed", "Script terminated")


@attrs.define
class Scripts:
    """`cells` are the unfinished ones, each with its thread. `waits` maps a call of `wait` to its cell."""

    cells: set[tuple[str, str]] = field(factory=set)
    waits: dict[str, str] = field(factory=dict)

    def read(self, thread: str, item: dict[str, Any]) -> None:
        call_id = as_str(item.get("call_id"))
        if item.get("type") == "function_call" and item.get("name") == "wait":
            with contextlib.suppress(ValueError):  # The model wrote these.
                self.waits[call_id] = as_str(as_dict(json.loads(as_str(item.get("arguments")))).get("cell_id"))
        elif item.get("type") == "custom_tool_call_output":
            if yielded := _YIELDED.match(text_of(item.get("output"))):
                self.cells.add((thread, yielded[1]))
        elif (cell := self.waits.pop(call_id, None)) and text_of(item.get("output")).startswith(_OVER):
            self.cells.discard((thread, cell))
