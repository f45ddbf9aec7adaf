"""Points Pi at a scripted model."""

import json
from pathlib import Path

from hagicode import Question
from hagicode.plugin import Frame, Offline, Route, ToolUse
from hagicode_pi._access import QUIET
from hagicode_pi._bridge import QUESTION_TOOL
from hagicode_pi._rpc.endpoint import model_provider_for


def _ask(question: Question) -> ToolUse:
    options = [{"label": choice.label, "description": choice.description} for choice in question.options]
    asked = {"question": question.text, "header": question.header, "multiSelect": question.multi_select}
    return QUESTION_TOOL, {"questions": [{**asked, "options": options}]}


def offline(model_url: str, home: Path) -> Offline:
    models: list[Frame] = [
        {"id": name, "reasoning": True, "input": ["text", "image"]} for name in ("scripted", "other")
    ]
    models[0]["cost"] = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}  # The other has no prices.
    provider = {**model_provider_for(Route(model_url, "not-a-key", "chat")), "models": models}
    settings = {"defaultProvider": "scripted", "defaultModel": "scripted", "retry": {"baseDelayMs": 50}}
    return Offline(
        env=QUIET,
        files={
            ".pi/agent/models.json": json.dumps({"providers": {"scripted": provider}}),
            ".pi/agent/settings.json": json.dumps(settings),
        },
        other_model="scripted/other",
        shell=lambda command: ("bash", {"command": command}),
        write=lambda path, content: ("write", {"path": path, "content": content}),
        read=lambda path: ("read", {"path": path}),
        edit=lambda path, old, new: ("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}),
        ask=_ask,
        mcp=lambda server, tool, input: (f"mcp__{server}__{tool}", input),
    )
