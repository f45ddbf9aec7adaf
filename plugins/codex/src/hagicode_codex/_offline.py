"""Points Codex at a scripted model."""

from pathlib import Path

from hagicode import Question
from hagicode.plugin import Offline, Route, ToolUse
from hagicode_codex._access import base_url

_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
env_key = "SCRIPTED_API_KEY"
"""


def _shell(command: str) -> ToolUse:
    return "exec_command", {"cmd": command, "yield_time_ms": 30_000}  # The longest that Codex waits for a command.


def _patch(body: str) -> ToolUse:
    return _shell(f"apply_patch <<'EOF'\n*** Begin Patch\n{body}*** End Patch\nEOF")


def _marked(sign: str, text: str) -> str:
    return "".join(f"{sign}{line}\n" for line in text.splitlines())


def _write(path: str, content: str) -> ToolUse:
    return _patch(f"*** Add File: {path}\n{_marked('+', content)}")


def _edit(path: str, old: str, new: str) -> ToolUse:
    """Codex replaces whole lines."""
    return _patch(f"*** Update File: {path}\n@@\n{_marked('-', old)}{_marked('+', new)}")


def _ask(question: Question) -> ToolUse:
    options = [{"label": choice.label, "description": choice.description} for choice in question.options]
    asked = {"id": "question", "header": question.header, "question": question.text, "options": options}
    return "request_user_input", {"questions": [asked]}


def offline(url: str, home: Path) -> Offline:
    route = Route(url, "not-a-key", "responses")
    return Offline(
        env={"CODEX_HOME": str(home / ".codex"), "SCRIPTED_API_KEY": route.key},
        files={".codex/config.toml": _CONFIG.format(url=base_url(route))},
        shell=_shell,
        write=_write,
        edit=_edit,
        ask=_ask,
        mcp=lambda server, tool, input: (f"mcp__{server}/{tool}", input),
        subagent=lambda prompt: ("multi_agent_v1/spawn_agent", {"message": prompt}),
    )
