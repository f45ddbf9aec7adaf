"""Points Copilot at a scripted model."""

from pathlib import Path

from hagicode import Question
from hagicode.plugin import Offline, Route, ToolUse
from hagicode_copilot._access import route_variables


def _ask(question: Question) -> ToolUse:
    return "ask_user", {"question": question.text, "choices": [choice.label for choice in question.options]}


def _subagent(prompt: str) -> ToolUse:
    return "task", {"name": "helper", "description": "Help", "agent_type": "general-purpose", "prompt": prompt}


def offline(url: str, home: Path) -> Offline:
    route = Route(url, "not-a-key", "chat")
    return Offline(
        env={**route_variables(route), "COPILOT_MODEL": "scripted", "COPILOT_PROVIDER_API_KEY": route.key},
        shell=lambda command: ("bash", {"command": command, "description": "Run a command"}),
        write=lambda path, content: ("create", {"path": path, "file_text": content}),
        read=lambda path: ("view", {"path": path}),
        edit=lambda path, old, new: ("edit", {"path": path, "old_str": old, "new_str": new}),
        ask=_ask,
        mcp=lambda server, tool, input: (f"{server}-{tool}", input),
        subagent=_subagent,
    )
