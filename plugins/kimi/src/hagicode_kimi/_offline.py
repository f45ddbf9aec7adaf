from pathlib import Path

from hagicode import Question
from hagicode.plugin import Offline, Route, ToolUse
from hagicode_kimi._access import provider_for

_CONFIG = """\
default_model = "scripted"

[providers.offline]
type = "{}"
base_url = "{}"
api_key = "{}"
"""
_MODEL = """
[models.{0}]
provider = "offline"
model = "{0}"
max_context_size = 200000
capabilities = ["image_in"]
"""


def _ask(question: Question) -> ToolUse:
    options = [{"label": choice.label, "description": choice.description} for choice in question.options]
    asked = {"question": question.text, "header": question.header, "multi_select": question.multi_select}
    return "AskUserQuestion", {"questions": [{**asked, "options": options}]}


def offline(url: str, home: Path) -> Offline:
    config = _CONFIG.format(*provider_for(Route(url, "not-a-key", "chat")))
    return Offline(
        env={"KIMI_DISABLE_TELEMETRY": "1", "KIMI_CODE_NO_AUTO_UPDATE": "1", "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "2"},
        files={".kimi-code/config.toml": config + _MODEL.format("scripted") + _MODEL.format("other")},
        shell=lambda command: ("Bash", {"command": command}),
        read=lambda path: ("Read", {"path": path}),
        edit=lambda path, old, new: ("Edit", {"path": path, "old_string": old, "new_string": new}),
        fetch=lambda url: ("FetchURL", {"url": url}),
        write=lambda path, content: ("Write", {"path": path, "content": content}),
        ask=_ask,
        mcp=lambda server, tool, input: (f"mcp__{server}__{tool}", input),
    )
