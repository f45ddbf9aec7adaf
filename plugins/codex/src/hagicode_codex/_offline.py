"""Points Codex at a scripted model."""

from pathlib import Path

from hagicode import Question
from hagicode.plugin import Offline, ToolUse

_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
"""


def _shell(command: str) -> ToolUse:
    return "exec_command", {"cmd": command, "yield_time_ms": 30_000}  # The longest that Codex waits for a command.


def _write(path: str, content: str) -> ToolUse:
    lines = "".join(f"+{line}\n" for line in content.splitlines())
    return _shell(f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\nEOF")


def _ask(question: Question) -> ToolUse:
    options = [{"label": choice.label, "description": choice.description} for choice in question.options]
    asked = {"id": "question", "header": question.header, "question": question.text, "options": options}
    return "request_user_input", {"questions": [asked]}


def offline(url: str, home: Path) -> Offline:
    return Offline(
        env={"CODEX_HOME": str(home / ".codex"), "SCRIPTED_API_KEY": "not-a-key"},
        files={".codex/config.toml": _CONFIG.format(url=url)},
        shell=_shell,
        write=_write,
        ask=_ask,
        mcp=lambda server, tool, input: (f"mcp__{server}/{tool}", input),
        subagent=lambda prompt: ("multi_agent_v1/spawn_agent", {"message": prompt}),
    )
