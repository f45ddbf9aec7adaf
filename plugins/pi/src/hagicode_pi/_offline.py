"""Points Pi at a scripted model."""

import json
from pathlib import Path

from hagicode import Question
from hagicode.plugin import Frame, Offline, ToolUse
from hagicode_pi._bridge import QUESTION_TOOL


def _ask(question: Question) -> ToolUse:
    options = [{"label": choice.label, "description": choice.description} for choice in question.options]
    asked = {"question": question.text, "header": question.header, "multiSelect": question.multi_select}
    return QUESTION_TOOL, {"questions": [{**asked, "options": options}]}


def offline(model_url: str, home: Path) -> Offline:
    models: list[Frame] = [
        {"id": name, "reasoning": True, "input": ["text", "image"]} for name in ("scripted", "other")
    ]
    models[0]["cost"] = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}  # The other has no prices.
    provider = {"baseUrl": f"{model_url}/v1", "apiKey": "not-a-key", "api": "openai-completions", "models": models}
    settings = {"defaultProvider": "scripted", "defaultModel": "scripted", "retry": {"baseDelayMs": 50}}
    return Offline(
        env={"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"},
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
