"""Gemini CLI."""

from collections.abc import Mapping
from typing import Any

from hagicode_observe._adapters import layout
from hagicode_observe._adapters.base import FullScreenAdapter, Launch
from hagicode_observe._adapters.payloads import read_shared_hook
from hagicode_observe._hooks import require_hooks
from hagicode_observe._screen import Screen
from hagicode_observe._states import Reading, State

_TITLES = {
    "✦": Reading(State.RUNNING),
    "⏲": Reading(State.RUNNING),
    "✋": Reading(State.WAITING_FOR_USER),
    "◇": Reading(State.READY),
}
_LAYOUT = layout.Layout(
    prompt=r" ?> ", answer=r"✦ ", failure=r"✕ ", interruption=r"ℹ\s+Request cancelled", trailer=r" {40}"
)


class Gemini(FullScreenAdapter):
    name = "gemini"
    tested_versions = ("0.72.0",)
    exit_command = "/quit"

    async def prepare(self, launch: Launch) -> None:
        if launch.mode == "config":  # Gemini has no way to add hooks for one start.
            require_hooks(self.name, launch.cwd, launch.env)

    def read_hook(self, payload: Mapping[str, Any]) -> Reading | None:
        reading = None
        match payload:
            case {"hook_event_name": "BeforeAgent" | "AfterTool"}:
                reading = Reading(State.RUNNING)
            case {"notification_type": "ToolPermission", "details": {"type": "ask_user"}}:
                reading = Reading(State.WAITING_FOR_USER, "question")
            case {"notification_type": "ToolPermission"}:
                reading = Reading(State.WAITING_FOR_USER, "permission")
            case {"hook_event_name": "AfterAgent"}:
                # `prompt_response` repeats streamed text, so it is no answer. A model error shows only as its absence.
                failed = payload.get("prompt_response") == "[no response text]"
                reading = Reading(State.TURN_COMPLETE_WAITING, "turn_failed" if failed else None, confidence="medium")
        return read_shared_hook(payload, reading)

    def read_title(self, title: str) -> Reading | None:
        return _TITLES.get(title[:1])

    def read_screen(self, screen: Screen) -> Reading | None:
        rows = screen.rows
        rule = layout.last_match(r"─{8}", rows)
        if rule > 0 and layout.last_match(r" [>*] ", rows) > rule:
            spins = layout.last_match(" [⠁-⣿] ", rows[max(rule - 2, 0) : rule]) >= 0
            if spins or "(esc to cancel, " in rows[rule - 1]:
                return layout.RUNNING
            above = [*screen.scrollback, *rows[: rule - 1]]
            has_begun = layout.last_match(rf".*Gemini CLI v|{_LAYOUT.prompt}|{_LAYOUT.answer}", above) >= 0
            return _LAYOUT.read(above) if has_begun else layout.STARTING_UP
        dialog = rows[max(layout.last_match(r" ?╭", rows), rule, 0) :]
        if layout.last_match(r"│ Answer Questions", dialog) >= 0:
            return layout.waiting("question")
        if layout.last_match(r" ?│ ● +\d+\. ", dialog) >= 0:
            return layout.waiting("permission" if layout.last_match(r"│ . 1\. Allow once", dialog) >= 0 else None)
        return None
