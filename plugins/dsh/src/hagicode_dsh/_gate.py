"""Our plugin inside Dsh, `_gate.js`, and what it reports."""

from pathlib import Path

import attrs
from attrs import field

from hagicode import PermissionRequest, Usage
from hagicode.plugin import Frame, Mapped, as_dict, as_int, as_str
from hagicode_dsh._options import DshOptions

GATE_FILE = "gate.mjs"


def gate_source() -> str:
    return Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def gate_entry(options: DshOptions) -> Frame:
    config = {"root": str(options.workdir), "mustAsk": options.must_ask, "askAlways": options.ask_always}
    return {"id": "hagicode-gate", "name": f"./{GATE_FILE}", "config": config}


@attrs.define
class Reports:
    """`folder` is where the model is working. `asking` has what Dsh's own requests lack, by the call's id."""

    folder: str = ""
    asking: dict[str, Frame] = field(factory=dict)
    _call_ids: dict[str, str] = field(factory=dict)

    def clear(self) -> None:
        self.asking.clear()
        self._call_ids.clear()

    def explained(self, frame: Frame, request_id: str, message: str) -> Frame:
        """The answer to a request, with the reason that the gate passes on to the model."""
        denial = {"id": self._call_ids.get(request_id), "message": message}
        return {**frame, "result": {**frame["result"], "_meta": {"hagicode/denial": denial}}}

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        params = as_dict(frame.get("params"))
        match None if "id" in frame else frame.get("method"):
            case "_hagicode/usage":
                return [_usage(params)]
            case "_hagicode/folder":
                self.folder = as_str(params.get("cwd"))
            case "_hagicode/asking":
                self.asking[as_str(params.get("id"))] = params
            case _:
                return [self._noted(item, as_dict(params.get("toolCall"))) for item in items]
        return []

    def _noted(self, item: Mapped, asked: Frame) -> Mapped:
        if not isinstance(item, PermissionRequest):
            return item
        self._call_ids[item.id] = call_id = as_str(asked.get("toolCallId"))
        subagent = as_str(self.asking.get(call_id, {}).get("subagent"))
        return attrs.evolve(item, parent_id=subagent) if subagent else item


def _usage(counts: Frame) -> Usage:
    return Usage(
        input_tokens=as_int(counts.get("inputTokens")),
        output_tokens=as_int(counts.get("outputTokens")),
        cache_read_tokens=as_int(counts.get("cacheReadTokens")),
        cache_write_tokens=as_int(counts.get("cacheWriteTokens")),
    )
