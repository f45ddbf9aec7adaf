"""`hagicode chat`."""

from collections import deque
from typing import Any

import attrs

from hagicode import Result, Session, Usage, UsageError
from hagicode_console._changes import ChangeHistory, tracked_by_default
from hagicode_console._chat_asking import ChatAsker
from hagicode_console._flags import Flags, agent_command, continue_flag, mcp_config_flag
from hagicode_console._host import INTERRUPTED, Host, run_hosted
from hagicode_console._limit_flags import limit_flags
from hagicode_console._prompts import PipedPrompts, TypedPrompts
from hagicode_console._slash import HELP, NAMES, as_prompt, slash_command
from hagicode_console._text import one_line, printable
from hagicode_console._turns import exit_status, shown_session, shown_turn
from hagicode_console._view import View, usage_words

_Next = tuple[dict[str, Any], str]
"""What `/model` and `/clear` give: the options of the next session, and what to say once it has started."""


def _unforked(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"fork": False} if options.get("fork") is True else options


class _Chat:
    def __init__(self, host: Host, flags: Flags, options: dict[str, Any]) -> None:
        self._host, self._flags, self._provider, self._options = host, flags, flags.provider, options
        self._view = view = View(host, "markdown" if host.shows_markdown else "stream")
        waiting: deque[str] = deque()
        # The agents that take no words during a turn, those on ACP, take none with a denial either.
        self._asker = ChatAsker(host, view, None if "steer" in self._provider.capabilities else waiting.append)
        self._prompts = TypedPrompts(host, view, self._asker, waiting) if host.has_terminal else PipedPrompts()
        self._images, self._changes = flags.images, ChangeHistory(host, view, options)
        self._saved_as: str | None = options.get("resume")  # A CLI saves a conversation only once it has had a prompt.
        self._usage, self._turns, self._status = Usage(), 0, 0

    async def run(self) -> int:
        with self._prompts.listening():
            outcome = await self._in_a_session(self._options, "")
            if isinstance(outcome, Result):
                return exit_status(self._host, outcome)
            while isinstance(outcome, tuple) and not self._host.stopped:
                outcome = await self._in_another_session(*outcome)
        self._say_how_to_resume()
        return self._host.stopped or self._status

    async def _in_a_session(self, options: dict[str, Any], news: str) -> _Next | Result | None:
        """What follows this session, the result of a failed start, or `None` at the chat's end."""
        handlers = self._asker.handlers(self._provider)
        async with shown_session(self._host, self._view, self._provider, options | handlers) as opened:
            if isinstance(opened, Result):
                return opened
            self._view.close()
            self._options = options
            if news or self._host.has_terminal:
                self._note(news or "Type during a turn to add to it. Ctrl-C interrupts it. /help lists the commands.")
            return await self._converse(opened)

    async def _in_another_session(self, options: dict[str, Any], news: str) -> _Next | Result | None:
        try:
            outcome = await self._in_a_session(options, news)
        except UsageError as error:
            if self._options is options:  # It did start.
                raise
            self._view.line(("Error: ", "bold red"), one_line(str(error)))
            outcome = Result(status="failed")
        if not isinstance(outcome, Result):
            return outcome
        self._status = self._status or int(outcome.status == "failed")
        if options.get("model") == (model := self._options.get("model")):
            return None
        self._forgive_interrupt()
        return options | {"model": model}, "The model stays as it was."

    async def _converse(self, session: Session) -> _Next | None:
        while not self._host.stopped:
            line = None
            with self._host.stoppable():
                line = await self._prompts.next()
            if line is None:
                break
            command = slash_command(line)
            if command in (("/exit", []), ("/quit", [])):
                break
            if command and (command[0] in NAMES or self._host.has_terminal):
                if following := await self._obey(*command):
                    return following
            elif line.strip():
                await self._turn(session, as_prompt(line) if self._host.has_terminal else line)
        return None

    async def _turn(self, session: Session, prompt: str) -> None:
        async with self._prompts.steering(session):
            result = await shown_turn(self._host, self._view, session, prompt, images=self._images)
        self._images, self._saved_as = (), result.session_id or self._saved_as
        self._usage, self._turns = self._usage + result.usage, self._turns + 1
        self._changes.add(result)
        if result.session_id:
            self._options = _unforked(self._options)
        if result.status == "failed":
            self._status = 1
        elif result.status == "cancelled":
            self._view.line(("Interrupted.", "yellow"))
        self._forgive_interrupt()

    def _forgive_interrupt(self) -> None:
        if self._host.stopped == INTERRUPTED and self._host.has_terminal:
            self._host.stopped = 0

    async def _obey(self, name: str, arguments: list[str]) -> _Next | None:
        match name, arguments:
            case "/help" | "/", _:
                for usage, meaning in HELP.items():
                    self._view.line((f"  {usage:15}", "bold"), meaning)
                self._note("  //word sends /word as a prompt. Type during a turn to add to it; Ctrl-C interrupts it.")
            case "/diff" | "/undo" | "/redo", []:
                if not await self._changes.obey(name):
                    self._status = 1
            case "/usage", []:
                words = usage_words(self._usage) or ["no usage was reported"]
                self._view.line(" · ".join([f"{self._turns} turn{'s' * (self._turns != 1)}", *words]))
            case "/model", []:
                self._view.line(f"Model: {one_line(self._options.get('model') or 'the default of the CLI')}")
            case "/model", [model]:
                return self._with_model(model)
            case "/clear", []:
                self._say_how_to_resume()
                self._saved_as = None
                self._asker.forget_grants()
                return _unforked(self._options) | {"resume": None, "session_id": None}, "This is a new conversation."
            case _:
                fault = f"Too many words follow {name}" if name in NAMES else f"There is no command {one_line(name)}"
                self._view.line((f"{fault}. See /help, or put one more / in front to send it as a prompt.", "yellow"))
        return None

    def _with_model(self, model: str) -> _Next | None:
        if self._saved_as and "resume" not in self._provider.capabilities:
            self._view.line(("This agent cannot take a conversation to another model. /clear it first.", "yellow"))
            return None
        conversation = {"resume": self._saved_as, "session_id": None} if self._saved_as else {}
        return self._options | conversation | {"model": model}, f"Model: {one_line(model)}"

    def _note(self, text: str) -> None:
        self._view.line((text, "dim"))

    def _say_how_to_resume(self) -> None:
        flags = attrs.evolve(self._flags, model=self._options.get("model"))
        if again := flags.how_to_resume("chat", self._saved_as):
            self._view.line("Resume with: ", (printable(again), "bold"))


@agent_command
@continue_flag
@limit_flags
@mcp_config_flag
def chat(**shared: Any) -> None:
    """Talk with an agent, turn by turn.

    /help lists the commands. Without a terminal, each line of stdin is a prompt.
    """
    flags = Flags(**shared)
    options = tracked_by_default(flags.options())
    run_hosted(lambda host: _Chat(host, flags, options).run())
