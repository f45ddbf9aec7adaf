"""Points OpenCode at a scripted model. The set-up suits both lines; the tools are those of 2.x."""

import json
from pathlib import Path

from hagicode import Question
from hagicode.plugin import Offline, Route, ToolUse
from hagicode_opencode._access import NO_DOWNLOADS, PROVIDER, SEES_IMAGES, provider_for

_LOCK = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}


def _ask(question: Question) -> ToolUse:
    options = [{"label": choice.label, "description": choice.description} for choice in question.options]
    item = {"question": question.text, "header": question.header, "options": options, "multiple": question.multi_select}
    return "question", {"questions": [item]}


def offline(model_url: str, home: Path) -> Offline:
    model = {**SEES_IMAGES, "limit": {"context": 10**7, "output": 8192}}
    provider = provider_for(Route(model_url, "not-a-key", "chat"), {"scripted": model, "other": model})
    config = {
        "$schema": "https://opencode.ai/config.json",  # Or 1.x writes it into the file.
        "model": "offline/scripted",
        "enabled_providers": ["offline", PROVIDER],
        "provider": {"offline": provider},
    }
    return Offline(
        env=NO_DOWNLOADS,
        files={
            ".config/opencode/opencode.json": json.dumps(config),
            # Without these two, 1.x tries to download its plugin library at every start.
            ".config/opencode/node_modules/.keep": "",
            ".config/opencode/package-lock.json": json.dumps(_LOCK),
        },
        other_model="offline/other",
        shell=lambda command: ("shell", {"command": command}),
        write=lambda path, content: ("write", {"path": path, "content": content}),
        read=lambda path: ("read", {"path": path}),
        edit=lambda path, old, new: ("edit", {"path": path, "oldString": old, "newString": new}),
        fetch=lambda url: ("webfetch", {"url": url, "format": "text"}),
        ask=_ask,
        mcp=lambda server, tool, input: (f"{server}_{tool}", input),
        subagent=lambda prompt: ("subagent", {"description": "A side job", "prompt": prompt, "agent": "general"}),
    )
