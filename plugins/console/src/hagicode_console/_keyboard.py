"""Reads lines from the terminal, in a way that a timeout or a signal can cancel."""

import sys

import anyio

from hagicode_console._host import INTERRUPTED, Host


class _ControlC(Exception):
    """A real `KeyboardInterrupt` would tear down the event loop."""


class Keyboard:
    def __init__(self, host: Host) -> None:
        from prompt_toolkit import PromptSession  # noqa: PLC0415  (a run that asks nothing need not load it)
        from prompt_toolkit.output import create_output  # noqa: PLC0415

        screen = create_output(sys.stderr)
        setattr(screen, "enable_cpr", False)  # noqa: B010  (a terminal that does not answer would get a warning)
        self._host = host
        self._lines: PromptSession[str] = PromptSession(output=screen, interrupt_exception=_ControlC)

    async def read(self, label: str) -> str | None:
        """A line, or `None` after Ctrl-D. Ctrl-C stops the host."""
        await self._host.output.drain()
        try:
            return await self._lines.prompt_async(label, handle_sigint=False, set_exception_handler=False)
        except EOFError:
            return None
        except _ControlC:
            self._host.stop(INTERRUPTED)
            await anyio.sleep_forever()
            raise

    def forget_typing(self) -> None:
        """What was typed before a request was shown is no answer to it."""
        from prompt_toolkit.input.typeahead import clear_typeahead  # noqa: PLC0415

        clear_typeahead(self._lines.input)
        if sys.platform != "win32":
            import termios  # noqa: PLC0415

            termios.tcflush(sys.stdin, termios.TCIFLUSH)
