from pathlib import Path

from hagicode.plugin import Answer, Command, Frame, Install, Provider, Request, hookimpl
from hagicode_claude_code._access import FOOTPRINT, ROUTING
from hagicode_claude_code._catalog import ClaudeCatalog
from hagicode_claude_code._command import command
from hagicode_claude_code._driver import ClaudeDriver
from hagicode_claude_code._mapper import map_event  # noqa: F401  (a hook)
from hagicode_claude_code._offline import offline
from hagicode_claude_code._options import ClaudeCodeOptions
from hagicode_claude_code._requests import answer_frame
from hagicode_claude_code._state import State

_TESTED = "2.1.358"
_RUNNING_SETTINGS = '"(hooks|enabledPlugins|[A-Za-z]+Helper|[a-z]+AuthRefresh|awsCredentialExport)"'


@hookimpl
def describe_provider() -> Provider:
    return Provider(
        name="claude-code",
        title="Claude Code",
        aliases=("claude", "claudecode", "anthropic-claude"),
        executables=("claude",),
        options=ClaudeCodeOptions,
        capabilities={
            *("model", "system_prompt", "resume", "session_id", "permissions", "rewrite_input", "questions"),
            *("trust_project", "mcp_servers", "tools", "native_output", "images", "interpret", "steer"),
            *("thoughts", "usage", "live_usage", "live_cost", "stop_reason", "mcp_timeout"),
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "permissions": "Unless a plugin decides, these run unasked: read-only commands, ListAgents, "
            "EnterPlanMode and its plan file, and an Agent whose definition asks for a worktree.",
            **dict.fromkeys(("live_usage", "live_cost"), "Before each tool call, where a plugin decides permissions."),
        },
        unasked={"run": "commands written into a skill, if they are read-only or the skill allows them"},
        project_code={
            **dict.fromkeys((".claude/settings.json", ".claude/settings.local.json"), _RUNNING_SETTINGS),
            ".mcp.json": '"(command|url)"',
        },
        install=Install("npm", [f"@anthropic-ai/claude-code@{_TESTED}"], _TESTED),
        settings_paths=(".claude", ".claude.json", ".mcp.json"),
        driver=ClaudeDriver,
        state=State,
        catalog=ClaudeCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
    )


@hookimpl
def build_command(options: ClaudeCodeOptions, scratch: Path) -> Command:
    return command(options, scratch)


@hookimpl
def handle_question(request: Request, answer: Answer, state: State) -> list[Frame]:
    return [answer_frame(request, answer, state)]
