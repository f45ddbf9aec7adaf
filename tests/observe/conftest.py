"""Throwaway homes, the set-up of each real interface, and the tour that they all take."""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import attrs
import pytest

from hagicode.process import install_folder
from hagicode_testing import Call, ScriptedModel

ASKED = {
    "question": "Which colour?",
    "header": "Colour",
    "options": [{"label": "Red", "description": "r"}, {"label": "Blue", "description": "b"}],
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """Short, because a socket's address is."""
    folder = Path(tempfile.mkdtemp(prefix="", dir="/tmp")).resolve()
    (folder / "project").mkdir()
    monkeypatch.setenv("HAGICODE_HOME", str(install_folder()))
    for name in list(os.environ):
        if name.startswith(("XDG_", "CLAUDE", "CODEX", "GEMINI", "OPENCODE", "HAGICODE_HOOK")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    monkeypatch.chdir(folder / "project")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def hagicode():
    return str(Path(sys.executable).with_name("hagicode"))


@attrs.define
class Interface:
    """A pinned CLI in a throwaway home, pointed at the scripted model."""

    command: str
    home: Path
    model: ScriptedModel
    args: list = attrs.Factory(list)
    env: dict = attrs.Factory(dict)

    @property
    def agent(self):
        return self.command.rstrip("1")

    @property
    def executable(self):
        return install_folder() / "bin" / self.command

    @property
    def project(self):
        return self.home / "project"

    def set_up(self):
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.executable.parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        }
        for name, content in getattr(self, f"_{self.agent}")().items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return self

    async def launch(self, supervisor, **options):
        options = {"cwd": self.project, "size": (100, 30), **options}
        return await supervisor.launch(
            self.agent, self.args, env=self.env, inherit_env=False, executable=self.executable, **options
        )

    def _claude(self):
        self.args = ["--permission-mode", "default"]
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "not-a-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        settings = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["not-a-key"], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        return {".claude.json": settings}

    def _codex(self):
        self.args = ["-a", "on-request", "-s", "read-only", "--enable", "default_mode_request_user_input"]
        self.env["SCRIPTED_KEY"] = "not-a-key"
        settings = f"""\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
features = {{ daemon_auto_start = false, plugins = false, apps = false }}
analytics.enabled = false
projects."{self.project}".trust_level = "trusted"

[model_providers.scripted]
name = "scripted"
base_url = "{self.model.url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""
        return {".codex/config.toml": settings}

    def _gemini(self):
        self.env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "not-a-key"}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        return {".gemini/settings.json": settings, ".gemini/trustedFolders.json": {str(self.project): "TRUST_FOLDER"}}

    def _opencode(self):
        for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"):
            self.env[f"OPENCODE_DISABLE_{name}"] = "1"
        self.env["npm_config_offline"] = "true"  # With any plugin, 1.x waits for a package install.
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "not-a-key"},
            "models": {"scripted": {}, "other": {}},
        }
        settings = {"model": "lab/scripted", "permission": {"bash": "ask"}, "provider": {"lab": provider}}
        return {".config/opencode/opencode.json": settings}

    def shell(self, line):
        return {
            "claude": Call("Bash", {"command": line, "description": "Create a file"}),
            "codex": Call(
                "exec_command", {"cmd": line, "sandbox_permissions": "require_escalated", "justification": "Create it?"}
            ),
            "gemini": Call("run_shell_command", {"command": line}),
            "opencode1": Call("bash", {"command": line, "description": "Create a file"}),
            "opencode": Call("shell", {"command": line}),
        }[self.command]

    def ask(self):
        tool, extra = {
            "claude": ("AskUserQuestion", {"multiSelect": False}),
            "codex": ("request_user_input", {"id": "colour"}),
            "gemini": ("ask_user", {"type": "choice"}),
            "opencode": ("question", {}),
        }[self.agent]
        return Call(tool, {"questions": [ASKED | extra]})

    def delegate(self, prompt):
        """The steps that hand `prompt` to a subagent: in the background for Claude Code, else waiting for it."""
        task = {"description": "Look around", "prompt": prompt}
        spawned = []

        class Requests(list):
            def append(self, request):  # Codex waits for a subagent by an id, which only the tool's result tells.
                spawned[:] = re.findall(r'"agent_id":\s*"([^"]+)"', request.text) or spawned
                super().append(request)

        self.model.requests = Requests(self.model.requests)
        return {
            "claude": [Call("Agent", task | {"run_in_background": True})],
            "codex": [
                Call("multi_agent_v1/spawn_agent", {"message": prompt}),
                Call("multi_agent_v1/wait_agent", {"targets": spawned}),
            ],
            "gemini": [Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})],
            "opencode1": [Call("task", task | {"subagent_type": "general"})],
            "opencode": [Call("subagent", task | {"agent": "general"})],
        }[self.command]


@pytest.fixture
def interface(request, home):
    with ScriptedModel() as model:
        yield Interface(request.param, home, model).set_up()


class Tour:
    """What the tour of test_real.py must give, live and from its recordings."""

    answer = "Made it.\n\nShall I proceed? (y/n)"
    states = (
        ("ready", None),
        *[("running", None), ("waiting_for_user", "permission"), ("running", None), ("turn_complete_waiting", None)],
        *[("running", None), ("waiting_for_user", "question"), ("running", None), ("turn_complete_waiting", None)],
        *[("running", None), ("turn_complete_waiting", "turn_failed")],
        *[("running", None), ("turn_complete_waiting", "interrupted")],
        *[("running", None), ("waiting_for_user", "permission"), ("turn_complete_waiting", "interrupted")],
        *[("running", None), ("turn_complete_waiting", None)],
        ("exited", None),
    )

    @staticmethod
    def course(changes):
        """From `ready` on. Some CLIs work for a moment between a refusal and the turn's end, and some do not."""
        pairs = [(change.state, change.reason) for change in changes]
        pairs = pairs[pairs.index(("ready", None)) :]
        refusal = [("waiting_for_user", "permission"), ("running", None), ("turn_complete_waiting", "interrupted")]
        return tuple(pair for at, pair in enumerate(pairs) if pairs[max(at - 1, 0) : at + 2] != refusal)

    @staticmethod
    def delays(entries, timed_changes):
        """For each change in a turn, the seconds since the CLI first signalled it. Reads the raw signals anew."""
        patterns = {
            "running": r"7501;state=working(?![^\a\x1b]*:id=)|\]0;✦|\"busy\"|\.replied",
            "waiting_for_user": r"7501;state=blocked|\]0;✋|\.asked",
            "turn_complete_waiting": r"7501;state=(?:done|error|idle)(?![^\a\x1b]*:id=)|\]0;◇|session\.(?:idle|error)",
        }
        has_status = any("7501;state=working" in data for _, kind, data in entries if kind == "output")
        anything = re.compile("|".join(f"(?P<{state}>{pattern})" for state, pattern in patterns.items()))
        signals = []
        for at, kind, data in entries:
            is_event = kind == "hook" and "properties" in data and not has_status
            for found in anything.finditer(data if kind == "output" else json.dumps(data) if is_event else ""):
                if not signals or signals[-1][1] != found.lastgroup:
                    signals.append((at, found.lastgroup))
        timed_changes = timed_changes[[change.state for _, change in timed_changes].index("ready") :]
        return [
            at - max(signalled for signalled, state in signals if state == change.state and signalled <= at)
            for at, change in timed_changes
            if change.state in patterns
        ]


@pytest.fixture
def tour():
    return Tour


@pytest.fixture
def fake_agent():
    return [sys.executable, "-I", "-S", "-Xutf8", str(Path(__file__).with_name("fake_agent.py"))]
