"""Claude Code."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from hagicode_observe._adapters import layout
from hagicode_observe._adapters.base import FullScreenAdapter, Launch
from hagicode_observe._adapters.payloads import read_shared_hook, text
from hagicode_observe._hooks.places import CLAUDE_EVENTS
from hagicode_observe._screen import Screen
from hagicode_observe._states import Reading, State

# With these of a parent's, Claude Code takes itself for a nested session.
_PARENT_VARIABLES = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION")
_RULE = r"─{8}"
_LAYOUT = layout.Layout(
    prompt=r"❯\s",
    answer=r"[●⏺] ",
    failure=r"(?:[∷●⏺]|  ⎿)\s+API Error",
    interruption=r"(?:∷|  ⎿)\s+Interrupted ·",
    trailer=r"  ⎿| {40}",
)


def _input_box(rows: Sequence[str]) -> tuple[int, int] | None:
    bottom = layout.last_match(_RULE, rows)
    top = layout.last_match(_RULE, rows[: max(bottom, 0)])
    return (top, bottom) if top >= 0 and rows[top + 1].startswith("❯") else None


class Claude(FullScreenAdapter):
    name = "claude"
    tested_versions = ("2.1.358",)
    idle_means_interrupted = True

    async def prepare(self, launch: Launch) -> None:
        if not launch.attached:
            for name in _PARENT_VARIABLES:
                launch.env.pop(name, None)
        if launch.mode == "config" or (launch.mode == "hybrid" and not launch.attached):
            # A plugin adds to the user's hooks and arguments, where a second --settings would replace theirs.
            folder = launch.scratch / "hagicode"
            (folder / "hooks").mkdir(parents=True)
            groups = [{"hooks": [{"type": "command", "command": shlex.join(launch.receiver)}]}]
            (folder / "hooks/hooks.json").write_text(json.dumps({"hooks": dict.fromkeys(CLAUDE_EVENTS, groups)}))
            launch.args.insert(0, f"--plugin-dir={folder}")
            launch.answers_by_hook = True

    def read_hook(self, payload: Mapping[str, Any]) -> Reading | None:
        reading = None
        match payload:
            case {"hook_event_name": "PermissionRequest", "tool_name": "AskUserQuestion"}:
                reading = Reading(State.WAITING_FOR_USER, "question")
            case {"hook_event_name": "Stop", "background_tasks": list(tasks)} if any(map(_is_agent, tasks)):
                reading = Reading(State.RUNNING)
            case {"hook_event_name": "StopFailure"}:
                message = text(payload.get("last_assistant_message")) or text(payload.get("error"))
                reading = Reading(State.TURN_COMPLETE_WAITING, "turn_failed", message=message)
            case {"notification_type": "permission_prompt"}:  # Six seconds late, and for questions too.
                reading = Reading(State.WAITING_FOR_USER, "permission", confidence="medium")
            case {"notification_type": "elicitation_dialog"}:
                reading = Reading(State.WAITING_FOR_USER, "question")
            case {"notification_type": "idle_prompt"}:  # A minute late, however the turn ended.
                reading = Reading(State.TURN_COMPLETE_WAITING, confidence="medium")
        return read_shared_hook(payload, reading)

    def read_title(self, title: str) -> Reading | None:
        if title.startswith(("◐", "◑")):
            return Reading(State.RUNNING)
        return Reading(State.READY, confidence="medium") if title.startswith("✳") else None

    def read_screen(self, screen: Screen) -> Reading | None:
        rows = screen.rows
        if box := _input_box(rows):
            above = [*screen.scrollback, *rows[: box[0]]]
            latest = above[layout.last_match(r"\S", above)] if above else ""
            in_background = re.match(r"\S Waiting for \d+ background agent", latest)
            is_busy = in_background or "esc to interrupt" in " ".join(rows[box[1] :])
            return layout.RUNNING if is_busy else _LAYOUT.read(above)
        hints = " ".join(rows[-2:]).lower()
        if "esc to cancel" not in hints:
            return None
        if "enter to select" in hints:
            return layout.waiting("question")
        return layout.waiting("permission" if layout.last_match(r" Do you want to ", rows) >= 0 else None)

    def keys_to_clear_input(self, screen: Screen) -> tuple[str, ...]:
        # An early interrupt puts the prompt back. A suggestion looks the same, but leaves the cursor at the start.
        box = _input_box(screen.rows)
        is_at_start = box and (screen.cursor_row, screen.cursor_column) == (box[0] + 1, 2)
        return ("ctrl-c",) if box and screen.rows[box[0] + 1][1:].strip() and not is_at_start else ()


def _is_agent(task: object) -> bool:
    """A shell command in the background, such as a server, does not keep the turn open."""
    return isinstance(task, dict) and task.get("type") == "subagent"
