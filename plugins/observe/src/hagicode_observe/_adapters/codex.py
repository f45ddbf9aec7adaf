"""Codex."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from hagicode_observe._adapters import layout
from hagicode_observe._adapters.base import FullScreenAdapter, Launch
from hagicode_observe._adapters.payloads import read_shared_hook, text
from hagicode_observe._hooks import require_hooks
from hagicode_observe._hooks.places import settings_file
from hagicode_observe._screen import Screen
from hagicode_observe._states import Reading, State

_SETS_NOTIFY = re.compile(r"^(?:-c|--config=)?\s*[\"']?notify[\"']?\s*=", re.MULTILINE)
# Codex 0.177 asks a hidden thread for the conversation's title, and `notify` reports that turn as well.
_TITLE_PROMPT = "Generate a concise, single-line task title"
_LAYOUT = layout.Layout(
    prompt=r"› ",
    answer=r"• ",
    failure=r"■ ",
    interruption=r"■ Conversation interrupted",
    trailer=r"\s+(?:▸ |└ Tip: |Worked for .* • )",
)


def _has_own_notify(launch: Launch) -> bool:
    settings = "\n".join(launch.args)
    for path in settings_file("codex", "user", launch.cwd, launch.env).parent.glob("*config.toml"):  # Profiles too.
        with contextlib.suppress(OSError):
            settings += "\n" + path.read_text(encoding="utf-8-sig", errors="replace")
    return bool(_SETS_NOTIFY.search(settings))


class Codex(FullScreenAdapter):
    name = "codex"
    tested_versions = ("0.177.3",)
    idle_means_interrupted = True

    def __init__(self) -> None:
        self._has_worked = False
        self._notifies_us = False

    async def prepare(self, launch: Launch) -> None:
        # Hooks for one start would need the user's trust, which is theirs to give.
        if launch.mode == "config":
            require_hooks(self.name, launch.cwd, launch.env)
        if launch.attached:
            return
        # The shared background server would do the work outside our containment.
        if not any(argument.startswith(("--no-daemon", "--remote")) for argument in launch.args):
            launch.args.insert(0, "--no-daemon")
        if launch.mode == "hybrid" and not _has_own_notify(launch):
            launch.args[:0] = ["-c", f"notify={json.dumps(launch.receiver, ensure_ascii=False)}"]
            launch.answers_by_hook = self._notifies_us = True
        launch.answers_by_hook |= launch.mode == "config"

    def read_hook(self, payload: Mapping[str, Any]) -> Reading | None:
        reading = None
        match payload:
            case {"hook_event_name": "PreToolUse", "tool_name": "request_user_input"}:
                reading = Reading(State.WAITING_FOR_USER, "question")
            case {"hook_event_name": "Interrupt"}:
                reading = Reading(State.TURN_COMPLETE_WAITING, "interrupted")
            case {"input-messages": [str(prompt)]} if prompt.startswith(_TITLE_PROMPT):
                return None
            case {"type": "agent-turn-complete"} if self._notifies_us and "client" not in payload:
                return None  # A subagent's turn.
            case {"type": "agent-turn-complete"}:
                reading = Reading(State.TURN_COMPLETE_WAITING, answer=text(payload.get("last-assistant-message")))
            case {"type": "error"}:
                reading = Reading(State.TURN_COMPLETE_WAITING, "turn_failed", message=text(payload.get("message")))
        return read_shared_hook(payload, reading)

    def read_title(self, title: str) -> Reading | None:
        if not self._has_worked:
            return None  # The title also spins while Codex starts.
        if re.match(r"\[ . \] Action Required", title):
            return Reading(State.WAITING_FOR_USER)
        return Reading(State.RUNNING) if re.match("[⠁-⣿] ", title) else Reading(State.READY, confidence="medium")

    def read_screen(self, screen: Screen) -> Reading | None:
        rows = screen.rows
        if (marked := layout.last_match(r"›|\s+› \d+\. ", rows)) < 0:
            return None
        below = " ".join(rows[marked + 1 :]).lower()
        if re.match(r"\s*› \d+\. ", rows[marked]) and re.search(r"\benter\b", below):
            if "to submit" in below:
                return layout.waiting("question")
            return layout.waiting("permission" if "enter to confirm or esc to cancel" in below else None)
        if not marked <= screen.cursor_row < len(rows) or layout.last_match(r"[^\s─]", rows) != marked:
            return None  # That was an earlier prompt, not the input box.
        above = [*screen.scrollback, *rows[:marked]]
        latest = above[layout.last_match(r"[^\s─]", above)] if above else ""
        if "esc to interrupt" in below or re.search(r"\(\d[\dhms ]* • esc to interrupt\)", latest):
            self._has_worked |= layout.last_match(_LAYOUT.prompt, above) >= 0
            return layout.RUNNING
        if not self._has_worked and sum(row.startswith("  ") for row in rows[marked:]) < 2:
            return layout.STARTING_UP  # The row that names the model is still missing.
        return _LAYOUT.read(above)
