"""Drives one agent."""

import contextlib
import re
from collections.abc import Callable, Iterator

import anyio

from hagicode import InvalidOption
from hagicode_observe._errors import WaitFailed, WaitTimeout
from hagicode_observe._keys import encode_key
from hagicode_observe._observer import AFTERMATH_SECONDS
from hagicode_observe._states import FINAL, Change, State
from hagicode_observe._watched import Watched

_KEY_SECONDS = 0.15  # Any closer, and Esc merges with the next key.
_ECHO_SECONDS = 5
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Terminal:
    """An agent in a pseudo-terminal, from `Supervisor.launch`."""

    def __init__(self, watched: Watched) -> None:
        self._watched, self._observer, self._adapter = watched, watched.observer, watched.adapter
        self._typing = anyio.Lock()

    @property
    def id(self) -> str:
        return self.current.terminal

    @property
    def pid(self) -> int:
        return self._watched.pty.pid

    @property
    def current(self) -> Change:
        """The latest change."""
        return self._observer.current

    @property
    def state(self) -> State:
        return self.current.state

    @property
    def screen(self) -> str:
        return self._observer.screen

    @property
    def title(self) -> str:
        return self._observer.title

    async def wait_for(self, *states: State | str, timeout: float | None = 60) -> Change:
        """The current change if its state is one of `states`, else the next such change, however brief."""
        if not states or not all(state in list(State) for state in states):
            raise InvalidOption(f"Wait for one or more of {', '.join(State)}; got {states!r}.")
        changes = [self.current]
        self._watched.listeners.add(listener := changes.append)
        try:
            with self._deadline(timeout, goal := f"become {' or '.join(states)}"):
                await self._until(lambda: any(change.state in states for change in changes), goal)
        finally:
            self._watched.listeners.discard(listener)
        return next(change for change in changes if change.state in states)

    async def send(self, prompt: str, *, timeout: float | None = 60, interpret: bool = False) -> None:
        """Waits for the input box, submits `prompt`, and returns when its turn has begun.

        With `interpret`, it may be a command such as `/clear`, and no turn is waited for.
        """
        prompt = prompt.replace("\r\n", "\n")
        if not prompt.strip():
            raise InvalidOption("The prompt is empty.")
        if control := _CONTROLS.search(prompt):
            raise InvalidOption(f"The prompt holds {control[0]!a}, which a terminal would take for a key. Remove it.")
        if self._adapter.has_commands and not interpret and prompt.lstrip().startswith(("/", "!")):
            raise InvalidOption(
                f"{self._adapter.name} would run a prompt that starts with {prompt.lstrip()[0]!r} as a command. "
                "Reword it, or pass interpret=True."
            )
        with self._deadline(timeout, goal := "take the prompt"):
            async with self._typing:
                await self._until(self._observer.takes_prompt, goal)
                await self.send_keys(*self._adapter.keys_to_clear_input(self._observer.emulator.screen()))
                draft = await self._paste(prompt, interpret=interpret)
                await self._until(lambda: not self._observer.shows_dialog(), goal)
                turns = self._observer.turns
                if not interpret:
                    self._observer.expect_turn()
                await self.write("\r")
                if not interpret:
                    await self._insist(draft, lambda: self._observer.turns > turns, goal)

    def _rows_with(self, signs: tuple[str, ...]) -> set[tuple[int, str]]:
        rows = enumerate(self._observer.emulator.screen().rows)
        return {(number, row) for number, row in rows if any(sign in row for sign in signs)}

    async def _paste(self, text: str, *, interpret: bool) -> tuple[int, str] | None:
        """Gives the row in which the input box shows the text's end."""
        if self._adapter.has_commands and not interpret and re.search(r"(?:[@$]\S*|\\)\Z", text):
            text += " "  # Else Enter would pick a completion, or continue the line.
        signs = (text.split()[-1][-5:], "[Pasted")
        before = self._rows_with(signs)
        await self.write(f"\x1b[200~{text}\x1b[201~" if self._observer.emulator.takes_pastes else text)
        # A busy agent reads the paste and the Enter together, however far apart they were written.
        with anyio.move_on_after(_ECHO_SECONDS):
            await self._watched.until(lambda: self._rows_with(signs) - before)
        await anyio.sleep(self._adapter.settle_seconds)
        return max(self._rows_with(signs) - before, default=None)

    async def _insist(self, draft: tuple[int, str] | None, is_taken: Callable[[], bool], goal: str) -> None:
        """An agent that is still loading drops Enter. It is pressed again while the draft stands; text never is."""
        while not is_taken():
            with anyio.move_on_after(_ECHO_SECONDS):
                return await self._until(is_taken, goal)
            is_stuck = draft and draft in self._rows_with(draft[1:]) and self._adapter.has_commands
            if is_stuck and not self._observer.shows_dialog() and self._observer.takes_prompt():
                await self.write("\r")

    async def write(self, text: str) -> None:
        """Types `text` as it is, whatever the screen shows."""
        if self.state in FINAL:
            raise WaitFailed(f"{self._adapter.name} has exited, so it takes no input.", self.screen)
        await self._watched.pty.write(text.encode())

    async def send_keys(self, *keys: str) -> None:
        """Presses keys such as `"enter"`, `"down"`, `"ctrl-c"` or `"y"`, one after the other."""
        application_mode = self._observer.emulator.takes_application_keys
        for key in [encode_key(key, application_mode=application_mode) for key in keys]:
            await self.write(key)
            await anyio.sleep(_KEY_SECONDS)

    async def interrupt(self) -> None:
        """Presses the keys that stop a turn, or refuse what it asks. An idle agent is left alone."""
        for key in self._adapter.interrupt_keys:
            if self.state in (State.RUNNING, State.WAITING_FOR_USER):
                await self.send_keys(key)

    async def last_answer(self) -> str | None:
        """The answer of the latest turn. None if that is not over, did not end well, or its answer is not known."""
        with anyio.move_on_after(AFTERMATH_SECONDS):
            by_hook = self._watched.launch.answers_by_hook
            await self._watched.until(lambda: not self._observer.awaits_answer(by_hook=by_hook))
        return self._observer.last_answer

    def resize(self, columns: int, rows: int) -> None:
        self._watched.resize(columns, rows)

    async def exit(self, *, timeout: float = 10) -> Change:
        """Asks the agent to leave, and after `timeout` ends its processes. Gives the final change."""
        self._watched.note_members()
        with anyio.move_on_after(timeout), contextlib.suppress(WaitFailed):
            await self.interrupt()
            if self._adapter.exit_command:
                await self.send(self._adapter.exit_command, timeout=None, interpret=True)
                with anyio.move_on_after(_ECHO_SECONDS):
                    await self._watched.ended.wait()
                if self._observer.takes_prompt():  # The first Enter may only have picked the command from a menu.
                    await self.write("\r")
            else:
                await self.send_keys("ctrl-d")
            await self._watched.ended.wait()
        return await self.kill()

    async def kill(self) -> Change:
        """Ends the agent and all that it started, now. Gives the final change."""
        self._watched.stop()
        await self._watched.ended.wait()
        return self.current

    async def _until(self, condition: Callable[[], object], goal: str) -> None:
        await self._watched.until(condition)
        if not condition():
            problem = f"{self._adapter.name} exited with status {self.current.exit_code} and did not {goal}."
            raise WaitFailed(problem, self.screen)

    @contextlib.contextmanager
    def _deadline(self, timeout: float | None, goal: str) -> Iterator[None]:
        with anyio.move_on_after(timeout) as scope:
            yield
        if scope.cancelled_caught:
            problem = f"{self._adapter.name} did not {goal} within {timeout:g} s; its state is {self.state}."
            raise WaitTimeout(problem, self.screen)
