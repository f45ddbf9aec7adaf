from pathlib import Path

from hagicode import Question
from hagicode.plugin import Offline, Route, ToolUse
from hagicode_claude_code._access import route_variables


def _ask(question: Question) -> ToolUse:
    choices = [{"label": choice.label, "description": choice.description} for choice in question.options]
    asked = {"question": question.text, "header": question.header, "multiSelect": question.multi_select}
    return "AskUserQuestion", {"questions": [{**asked, "options": choices}]}


def offline(url: str, home: Path) -> Offline:
    return Offline(
        env=route_variables(Route(url, "not-a-key", "anthropic")),
        shell=lambda command: ("Bash", {"command": command}),
        write=lambda path, content: ("Write", {"file_path": path, "content": content}),
        read=lambda path: ("Read", {"file_path": path}),
        edit=lambda path, old, new: ("Edit", {"file_path": path, "old_string": old, "new_string": new}),
        fetch=lambda url: ("WebFetch", {"url": url, "prompt": "Repeat it."}),
        ask=_ask,
        mcp=lambda server, tool, input: (f"mcp__{server}__{tool}", input),
        subagent=lambda prompt: (
            "Agent",
            {"description": "helper", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": True},
        ),
    )
