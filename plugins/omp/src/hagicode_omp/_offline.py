"""Points OMP at a scripted model."""

import json
from pathlib import Path

from hagicode import Question
from hagicode.plugin import Frame, Offline, Route, ToolUse
from hagicode_omp._access import LOCAL_SERVERS, NO_CLOUD_LOGIN
from hagicode_omp._helper import mcp_prefix
from hagicode_pi import model_provider_for


def _ask(question: Question) -> ToolUse:
    options = [{"label": choice.label, "description": choice.description} for choice in question.options]
    asked = {"id": "q", "question": question.text, "header": question.header, "multi": question.multi_select}
    return "ask", {"questions": [{**asked, "options": options}]}


def offline(model_url: str, home: Path) -> Offline:
    models: list[Frame] = [
        {"id": name, "reasoning": True, "input": ["text", "image"]} for name in ("scripted", "other")
    ]
    models[0]["cost"] = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}  # The other has no prices.
    provider = {**model_provider_for(Route(model_url, "not-a-key", "chat")), "models": models}
    settings = {
        "modelRoles": {"default": "scripted/scripted"},
        "disabledProviders": LOCAL_SERVERS,
        "startup": {"checkUpdate": False, "setupWizard": False},
        "marketplace": {"autoUpdate": "off"},
        "edit": {"mode": "replace"},  # The default dialect needs a hash from the latest read, which no script has.
        "retry": {"maxRetries": 1, "baseDelayMs": 50},
    }
    return Offline(
        env=NO_CLOUD_LOGIN,
        files={  # JSON is YAML.
            ".omp/agent/models.yml": json.dumps({"providers": {"scripted": provider}}),
            ".omp/agent/config.yml": json.dumps(settings),
        },
        other_model="scripted/other",
        shell=lambda command: ("bash", {"command": command}),
        write=lambda path, content: ("write", {"path": path, "content": content}),
        read=lambda path: ("read", {"path": path}),
        edit=lambda path, old, new: ("edit", {"path": path, "old_string": old, "new_string": new}),
        fetch=lambda url: ("read", {"path": url}),
        ask=_ask,
        subagent=lambda prompt: ("task", {"context": "None.", "tasks": [{"agent": "task", "task": prompt}]}),
        mcp=lambda server, tool, input: (mcp_prefix(server) + tool, input),
    )
