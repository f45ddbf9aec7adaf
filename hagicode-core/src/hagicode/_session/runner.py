"""Takes one turn from its prompt to its result."""

import contextvars
import functools

import attrs

from hagicode._answers import Answers, Decision
from hagicode._contract.driver import Relaunch
from hagicode._contract.extras import OutputType
from hagicode._contract.signals import End
from hagicode._errors import UsageError
from hagicode._events import Event, Notice, TurnEnded
from hagicode._process.shortage import Shortage
from hagicode._prompt import Prompt
from hagicode._results import Result, Status, TurnError
from hagicode._session.attempt import Attempt, Phase
from hagicode._session.connection import Lost
from hagicode._session.control import Control
from hagicode._session.conversation import Conversation
from hagicode._session.ending import judged
from hagicode._session.feed import Feed
from hagicode._session.progress import CANCELLED, Progress
from hagicode._session.requests import Requests
from hagicode._session.setup import Setup
from hagicode._tasks import Detached

_COMMAND_MARKS = ("/", "!")


class Runner:
    """Created by whoever holds the conversation's turn slot, which it gives back at the end."""

    def __init__(
        self,
        conversation: Conversation,
        setup: Setup,
        prompt: Prompt,
        *,
        output: OutputType | None,
        timeout: float | None,
        buffered: bool,
    ) -> None:
        self.result: Result | None = None
        self.misuse: UsageError | Shortage | None = None
        self.feed = Feed(setup.hook.watch_turn(provider=setup.provider, options=setup.options), buffered=buffered)
        self._conversation, self._setup, self._output_type = conversation, setup, output
        self._turn = turn = Progress(self.feed)
        self.control = Control(setup, turn, prompt, conversation)
        self._requests = Requests(setup, turn, self.control, conversation.request_ids)
        self._attempt: Attempt | None = None
        # A command for the CLI itself need not be answered, and a typed result has a check of its own.
        self._may_be_empty = output is not None or (prompt.interpret and prompt.text.lstrip()[:1] in _COMMAND_MARKS)
        if timeout is not None:
            timed_out = End(TurnError("timeout", f"The turn took longer than {timeout:g} s"))
            turn.clock.set("timeout", timeout, functools.partial(turn.request_stop, timed_out))
        conversation.turn, conversation.context = self, contextvars.copy_context()
        self._task = Detached(self._run)

    async def interrupt(self) -> None:
        self._turn.request_stop(CANCELLED)
        await self._task.wait()

    async def steer(self, prompt: Prompt) -> None:
        while self.result is None and self._turn.stop is None:
            if self._attempt is not None and self._attempt.phase is Phase.RUNNING:
                return await self._attempt.steer(prompt)
            await self._turn.changed.wait()  # The CLI must have the prompt first, perhaps in a later attempt.
        raise UsageError("The turn has ended, so it cannot be steered. Send the text as a new turn.")

    def answer(self, request_id: str, answer: Decision | Answers) -> bool:
        return self._requests.answer(request_id, answer)

    def take(self) -> list[Event]:
        taken = self.feed.take()
        if self._attempt is not None:
            self._attempt.note_taken()
        return taken

    async def _run(self) -> None:
        end = End(TurnError("crashed", "The event loop shut down during the turn"))
        try:
            await self.control.enter()
            prompt, wanted = self.control.prompt, self._output_type
            end = await (self._exchange(prompt) if wanted is None else self._exchange_typed(prompt, wanted))
        except (UsageError, Shortage) as error:
            self.misuse = error
            end = End(TurnError("protocol" if isinstance(error, UsageError) else "crashed", str(error)))
        except Exception as error:
            end = End(TurnError("protocol", f"A plugin raised {type(error).__name__}"))
            raise
        finally:
            try:
                self.feed.close_calls()
                end = await self.control.leave(end)
                await self._turn.clock.stop()
            finally:
                self._finish(end)

    def _finish(self, end: End) -> None:
        error = end.error
        if error is not None and self._attempt is not None:
            error = self._attempt.connection.diagnostics.complete(error)
        status: Status = "failed" if error else "cancelled" if end.cancelled else "completed"
        self.feed.close_calls()  # Those that a plugin announced as it left.
        self.result = Result(
            status=status,
            text=self.feed.answer.take(),
            output=end.output if self._output_type and status == "completed" else None,
            session_id=self._conversation.id,
            usage=self.control.usage,
            error=error,
            stop_reason=end.stop_reason,
            extras=dict(self.control.extras),
            changes=self.control.changes,
        )
        self._conversation.on_turn_end()
        self.feed.add(TurnEnded(self.result))
        self._conversation.turn = None
        self._conversation.turn_slot.release()
        self._turn.changed.fire()

    async def _exchange_typed(self, prompt: Prompt, wanted: OutputType) -> End:
        if "native_output" in self._setup.provider.capabilities:
            prompt = attrs.evolve(prompt, schema=wanted.schema)
        else:
            prompt = attrs.evolve(prompt, text=wanted.ask(prompt.text))
        for is_repair in (False, True):
            end = await self._exchange(prompt)
            if end.error or end.cancelled:
                return end
            try:
                return attrs.evolve(end, output=wanted.parse(self.feed.answer.text, end.output))
            except UsageError:
                raise
            except ValueError as error:
                problem = str(error)
            if not is_repair:
                self.feed.add(Notice("retry", f"The answer does not fit the schema: {problem}"))
                self.feed.answer.start_over()
                prompt = Prompt(wanted.repair(problem), schema=prompt.schema)
        return End(TurnError("invalid_output", f"The answer does not fit the schema: {problem}"))

    async def _exchange(self, prompt: Prompt) -> End:
        try:
            try:
                end = await self._try(prompt)
            except Relaunch as relaunch:
                self._conversation.relaunch(relaunch.changes)
                end = await self._try(prompt)
        except Relaunch as relaunch:
            end = End(TurnError("protocol", str(relaunch)))
        except Lost as lost:
            end = End(lost.error)
        return judged(
            end,
            is_empty=not self._may_be_empty and self.feed.is_empty,
            tells_stop_reason="stop_reason" in self._setup.provider.capabilities,
        )

    async def _try(self, prompt: Prompt) -> End:
        if self._turn.stop is None:
            with self._turn.until_stopped():
                connection = await self._conversation.connect()
        if self._turn.stop is not None:
            return self._turn.stop
        self._attempt = Attempt(self._conversation, connection, self._setup, self._turn, self._requests)
        try:
            return await self._attempt.run(prompt)
        finally:
            await self._requests.finish()
