"""Where each CLI keeps its hooks, and which of its events tell the state."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from hagicode import InvalidOption, UnknownProvider

Scope = Literal["user", "project", "local"]

_SHARED_EVENTS = ("SessionStart", "UserPromptSubmit", "PermissionRequest", "PostToolUse", "Stop", "SessionEnd")
CLAUDE_EVENTS = (*_SHARED_EVENTS, "PostToolUseFailure", "StopFailure", "Notification")
CODEX_EVENTS = (*_SHARED_EVENTS, "PreToolUse", "Interrupt")
GEMINI_EVENTS = ("SessionStart", "BeforeAgent", "Notification", "AfterTool", "AfterAgent", "SessionEnd")

_ALIASES = {"claude-code": "claude"}
_FILES = {"claude": "settings.json", "codex": "config.toml", "gemini": "settings.json", "opencode": "plugins"}


def canonical(agent: str) -> str:
    name = _ALIASES.get(agent.lower(), agent.lower())
    if name not in _FILES:
        raise UnknownProvider(f"Hooks cannot be set up for {agent!r}. Choose from {', '.join(_FILES)}.")
    return name


def scopes(agent: str) -> tuple[Scope, ...]:
    return ("user", "project", "local") if agent == "claude" else ("user", "project")


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())


def settings_file(agent: str, scope: Scope, cwd: Path, env: Mapping[str, str]) -> Path:
    """For OpenCode, the folder of its plugins."""
    if scope not in scopes(agent):
        raise InvalidOption(f"{agent} has no scope {scope!r}. Choose from {', '.join(scopes(agent))}.")
    if scope != "user":
        if not cwd.is_dir():
            raise InvalidOption(f"The project folder {str(cwd)!r} does not exist. Create it, or name another.")
        return cwd / f".{agent}" / ("settings.local.json" if scope == "local" else _FILES[agent])
    folders = {
        "claude": env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude",
        "codex": env.get("CODEX_HOME") or home(env) / ".codex",
        "gemini": Path(env.get("GEMINI_CLI_HOME") or home(env), ".gemini"),
        "opencode": env.get("OPENCODE_CONFIG_DIR") or Path(env.get("XDG_CONFIG_HOME") or home(env) / ".config", agent),
    }
    return Path(folders[agent], _FILES[agent]).absolute()
