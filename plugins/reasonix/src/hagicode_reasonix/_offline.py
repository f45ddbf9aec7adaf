from pathlib import Path

import attrs

from hagicode import Question
from hagicode.plugin import Frame, Offline, Route, ToolUse
from hagicode_reasonix._access import provider_for

_CONFIG = """\
default_model = "offline/scripted"

[[providers]]
name = "offline"
kind = "{kind}"
base_url = "{base_url}"
api_key_env = "{api_key_env}"
models = ["scripted", "other"]
context_window = 200000
"""


def _ask(question: Question) -> ToolUse:
    asked = {"question": question.text, "header": question.header, "multiSelect": question.multi_select}
    return "ask", {"questions": [{**asked, "options": [attrs.asdict(choice) for choice in question.options]}]}


def _capability(id: str, arguments: Frame) -> ToolUse:
    return "use_capability", {"action": "call", "capability_id": id, "arguments": arguments}


def offline(url: str, home: Path) -> Offline:
    config = _CONFIG.format(**provider_for(Route(url, "not-a-key", "chat"), "OFFLINE_API_KEY"))
    return Offline(
        files={".reasonix/config.toml": config, ".reasonix/.env": "OFFLINE_API_KEY=not-a-key\n"},
        other_model="offline/other",
        shell=lambda command: ("bash", {"command": command}),
        read=lambda path: ("read_file", {"path": path}),
        edit=lambda path, old, new: ("edit_file", {"path": path, "old_string": old, "new_string": new}),
        fetch=lambda url: _capability("tool:web_fetch", {"url": url}),
        write=lambda path, content: ("write_file", {"path": path, "content": content}),
        ask=_ask,
        mcp=lambda server, tool, input: _capability(f"mcp-tool:{server}/{tool}", input),
    )
