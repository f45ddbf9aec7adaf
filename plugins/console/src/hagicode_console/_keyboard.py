"""Reads lines from the terminal, in a way that a timeout or a signal can cancel."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import anyio
from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead, get_typeahead, store_typeahead
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output

from hagicode_console._host import INTERRUPTED, Host


class _ControlC(Exception):
    """A real `KeyboardInterrupt` would tear down the event loop."""


class Keyboard:
    """Each has a history of its own. `draft` is what the next read starts with."""

    def __init__(self, host: Host) -> None:
        screen = create_output(sys.stderr)
        setattr(screen, "enable_cpr", False)  # noqa: B010  (a terminal that does not answer would get a warning)
        self.draft = ""
        self._host = host
        self._lines: PromptSession[str] = PromptSession(
            output=screen, interrupt_exception=_ControlC, enable_suspend=True, refresh_interval=0.25
        )

    async def read(self, label: str | Callable[[], str], *, erase: bool = False, forgiving: bool = False) -> str | None:
        """A line, or `None` after Ctrl-D. Ctrl-C stops the host, but if `forgiving` only on an empty line."""
        await self._host.output.drain()
        self._lines.app.erase_when_done = erase
        draft, self.draft = self.draft, ""
        try:
            return await self._lines.prompt_async(
                label, default=draft, handle_sigint=False, set_exception_handler=False
            )
        except EOFError:
            return None
        except anyio.get_cancelled_exc_class():
            self.draft = self._lines.default_buffer.text
            raise
        except _ControlC:
            if forgiving and self._lines.default_buffer.text:
                return ""
            self._host.stop(INTERRUPTED)
            await anyio.sleep_forever()
            raise

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Between reads, keys are not echoed into the output, but kept for the next read."""
        input = self._lines.input

        def keep_keys() -> None:
            for press in input.read_keys():
                if press.key == Keys.ControlC:
                    clear_typeahead(input)
                    self._host.stop(INTERRUPTED)
                else:
                    store_typeahead(input, [press])

        with input.raw_mode(), input.attach(keep_keys):
            yield

    def has_typing(self) -> bool:
        store_typeahead(self._lines.input, presses := get_typeahead(self._lines.input))
        return bool(presses)

    def forget_typing(self) -> None:
        """What was typed before a request was shown is no answer to it."""
        self.draft = ""
        clear_typeahead(self._lines.input)
        if sys.platform != "win32":
            import termios  # noqa: PLC0415

            termios.tcflush(sys.stdin, termios.TCIFLUSH)
