"""The adapter contract, whose defaults are the generic detectors."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from hagicode_observe._screen import Screen
from hagicode_observe._states import Mode, Reading, State

_ASKS = re.compile(
    r"(?:[(\[]y(?:es)?/no?(?:/\w+)*[)\]]|proceed\?|continue\?|allow ?/ ?deny[)\]]?|(?<!\()esc to cancel)[\s?:>]*$", re.I
)
_MENTIONS_PERMISSION = re.compile(r"\bpermission\b.*[?:]$", re.I)
_SPINNER = re.compile(r"^\s*[⠁-⣿◐◑◒◓✳✻✽✶](?:\s|$)|esc to interrupt|\(esc to cancel", re.I)
_FINISHED = re.compile(r"\W*(?:done|finished|completed?)\W*|.*agent-turn-complete.*", re.I)
_PROMPT = re.compile(r"(?:\S*[>$#❯›»]|\S*[^\d\s]%|%)")
_BUSY = Reading(State.RUNNING, confidence="low", detector="output")


@attrs.define(kw_only=True)
class Launch:
    """A start of an agent. `Adapter.prepare` may change `args` and `env`, and write into `scratch`.

    `receiver` is the command that passes a hook's payload on, from stdin or from one more argument.
    `attached` means that a person runs the agent in their own terminal. `version` is the agent's, if the adapter has
    `tested_versions` and the agent tells it.
    """

    executable: Path
    args: list[str]
    env: dict[str, str]
    cwd: Path
    scratch: Path
    mode: Mode
    receiver: list[str]
    attached: bool
    answers_by_hook: bool = False
    version: str | None = None


class Adapter:
    """What is particular to one agent. Each terminal gets an instance of its own. Override what you know better."""

    name = ""
    #: The program to look for; by default `name`.
    executable = ""
    #: Another version of the agent gives a warning, since its screens may differ.
    tested_versions: tuple[str, ...] = ()
    interrupt_keys: tuple[str, ...] = ("ctrl-c",)
    #: Typed to leave; by default Ctrl-D.
    exit_command: str | None = None
    #: Whether a prompt that starts with `/` or `!` would be run as a command.
    has_commands = False
    #: Whether the hooks report every change, so that they rank above the screen.
    hooks_are_complete = False
    #: Whether the status sequence says `done` after every turn that was not cut short.
    idle_means_interrupted = False
    bell_ends_turn = True
    #: How long the screen must say the same before it is believed.
    settle_seconds = 0.3

    _prompt = ""

    async def prepare(self, launch: Launch) -> None:
        """Sets up hooks for this one start, without changing a file of the user's."""

    def read_hook(self, payload: Mapping[str, Any]) -> Reading | None:
        return None

    def read_title(self, title: str) -> Reading | None:
        return Reading(State.RUNNING, confidence="medium") if _SPINNER.match(title) else None

    def keys_to_clear_input(self, screen: Screen) -> tuple[str, ...]:
        """The keys that remove a draft, which would else be sent as part of the next prompt."""
        return ()

    def read_screen(self, screen: Screen) -> Reading | None:
        """None for a screen that is not recognised."""
        if not screen.rows:
            return None
        last = screen.rows[-1]
        cursor_ends_it = screen.cursor_row == len(screen.rows) - 1 and screen.cursor_column > 0
        if cursor_ends_it and _PROMPT.fullmatch(last.strip()):
            self._prompt = last
            return _at_prompt([*screen.scrollback, *screen.rows[:-1]], last)
        if self._prompt and last.startswith(self._prompt):  # These are the user's words, typed or just submitted.
            return None if cursor_ends_it else _BUSY
        if _SPINNER.search(last):
            return Reading(State.RUNNING, confidence="medium", detector="spinner")
        if _ASKS.search(last):
            return Reading(State.WAITING_FOR_USER, "permission", confidence="medium", detector="prompt", message=last)
        if cursor_ends_it and _MENTIONS_PERMISSION.search(last):
            return Reading(State.WAITING_FOR_USER, "permission", confidence="low", detector="keyword", message=last)
        if _FINISHED.fullmatch(last):
            return Reading(State.TURN_COMPLETE_WAITING, confidence="low", detector="keyword")
        return _BUSY


class FullScreenAdapter(Adapter):
    """What the interfaces of the four built-in agents have in common."""

    interrupt_keys: tuple[str, ...] = ("escape",)
    exit_command: str | None = "/exit"
    has_commands = True
    bell_ends_turn = False
    settle_seconds = 0.15

    def read_title(self, title: str) -> Reading | None:
        return None


def _at_prompt(rows: list[str], prompt: str) -> Reading:
    for number in reversed(range(len(rows))):
        if rows[number].startswith(prompt):
            answer = "\n".join(rows[number + 1 :]).strip("\n")
            return Reading(State.TURN_COMPLETE_WAITING, confidence="medium", detector="prompt", answer=answer or None)
    return Reading(State.READY, confidence="medium", detector="prompt")
