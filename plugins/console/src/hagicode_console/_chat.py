"""`hagicode chat`."""

import asyncio
import functools
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, BinaryIO

from hagicode import InvalidOption, Result, Session
from hagicode_console._asking import Asker
from hagicode_console._flags import Flags, agent_command, mcp_config_flag
from hagicode_console._host import INTERRUPTED, Host, run_hosted
from hagicode_console._keyboard import Keyboard
from hagicode_console._limit_flags import limit_flags
from hagicode_console._text import printable
from hagicode_console._turns import exit_status, shown_session, shown_turn
from hagicode_console._view import View

_GOODBYES = ("/exit", "/quit")


async def _piped_line(stdin: BinaryIO) -> str | None:
    reading: Future[bytes] = Future()
    reading.set_running_or_notify_cancel()

    def read() -> None:
        try:
            reading.set_result(stdin.readline())
        except OSError as error:
            reading.set_exception(InvalidOption(f"stdin cannot be read: {error.strerror}."))

    threading.Thread(target=read, daemon=True).start()  # Python would wait at exit for a pool's thread.
    line = await asyncio.wrap_future(reading)
    try:
        return line.decode("utf-8-sig").rstrip("\r\n") if line else None
    except UnicodeDecodeError:
        raise InvalidOption("A prompt on stdin is not UTF-8. Convert it.") from None


def _prompts(host: Host) -> Callable[[], Awaitable[str | None]]:
    if host.has_terminal:
        return functools.partial(Keyboard(host).read, "> ")
    # Not sys.stdin's own reader, whose lock an abandoned read would hold at exit.
    return functools.partial(_piped_line, open(sys.stdin.fileno(), "rb", closefd=False))


async def _converse(host: Host, view: View, session: Session, flags: Flags) -> int:
    next_prompt, images, status = _prompts(host), flags.images, 0
    saved_as = flags.resume  # A CLI saves a conversation only once it has had a prompt.
    view.close()
    if host.has_terminal:
        view.line(("Ctrl-C interrupts a turn. Ctrl-D or /exit ends the chat.", "dim"))
    while not host.stopped:
        prompt = None
        with host.stoppable():
            prompt = await next_prompt()
        if prompt is None or prompt.strip() in _GOODBYES:
            break
        if not prompt.strip():
            continue
        result = await shown_turn(host, view, session, prompt, images=images)
        images, saved_as = (), result.session_id
        if result.status == "failed":
            status = 1
        elif result.status == "cancelled":
            view.line(("Interrupted.", "yellow"))
        if host.stopped == INTERRUPTED and host.has_terminal:
            host.stopped = 0
    if again := flags.how_to_resume("chat", saved_as):
        view.line("Resume with: ", (printable(again), "bold"))
    return host.stopped or status


@agent_command
@limit_flags
@mcp_config_flag
def chat(**shared: Any) -> None:
    """Talk with an agent, turn by turn.

    Without a terminal, each line of stdin is a prompt.
    """
    flags = Flags(**shared)
    provider, options = flags.provider, flags.options()

    async def command(host: Host) -> int:
        view = View(host)
        async with shown_session(host, view, provider, options | Asker(host, view).handlers(provider)) as opened:
            if isinstance(opened, Result):
                return exit_status(host, opened)
            return await _converse(host, view, opened, flags)

    run_hosted(command)
