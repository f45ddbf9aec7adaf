"""The open permission requests and questions of a turn. Each gets exactly one outcome."""

import contextvars
import functools
import logging
from collections.abc import Callable, Mapping, Sequence

import anyio
import attrs

from hagicode._answers import Allow, Answer, Deny, defer
from hagicode._contract.seams import Verdict
from hagicode._contract.signals import Preview
from hagicode._errors import InvalidOption
from hagicode._events import Decider, Outcome, PermissionRequest, QuestionRequest, Request, RequestResolved
from hagicode._session.control import Control
from hagicode._session.intents import completed
from hagicode._session.link import Link
from hagicode._session.permissions import decide, verdicts_on
from hagicode._session.progress import Progress
from hagicode._session.request_ids import RequestIds
from hagicode._session.setup import Setup
from hagicode._tasks import Detached, call_handler

log = logging.getLogger("hagicode")

_HANDLER_EXIT_SECONDS = 0.1


def _decision(value: object, setup: Setup) -> Allow | Deny:
    if isinstance(value, bool):
        return Allow() if value else Deny()
    if not isinstance(value, Allow | Deny):
        raise InvalidOption(f"A permission request takes a bool, Allow or Deny, not {type(value).__name__}.")
    if isinstance(value, Allow) and value.input is not None:
        setup.require("rewrite_input", "`Allow(input=...)`")
    return value


def _answers(value: object, request: QuestionRequest) -> dict[str, tuple[str, ...]] | None:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise InvalidOption(f"A question takes {{question text: answer}} or None, not {type(value).__name__}.")
    asked = {question.text: question for question in request.questions}
    answers = {}
    for text, given in value.items():
        values = (given,) if isinstance(given, str) else given
        if text not in asked:
            raise InvalidOption(f"An answer's key must be the text of one of the questions: {list(asked)}.")
        if not isinstance(values, Sequence) or not all(isinstance(item, str) for item in values):
            raise InvalidOption("An answer is a label, a list of labels, or free text.")
        if len(values) > 1 and not asked[text].multi_select:
            raise InvalidOption(f"The question {text!r} takes one answer.")
        if any(values):
            answers[text] = tuple(filter(None, values))
    return answers or None


def _is_as_previewed(request: PermissionRequest, seen: PermissionRequest) -> bool:
    """A CLI's request may add details, such as the files that it finds in a command."""
    if (request.tool, request.command, request.url) != (seen.tool, seen.command, seen.url):
        return False
    has_its_paths = request.kind == "execute" or set(request.paths) <= set(seen.paths)
    return has_its_paths and seen.input.items() <= request.input.items()


@attrs.frozen
class _Open:
    """`own` is the provider's request, under its own id."""

    own: Request
    link: Link


class Requests:
    def __init__(self, setup: Setup, turn: Progress, control: Control, ids: RequestIds) -> None:
        self._setup, self._clock, self._publish, self._control = setup, turn.clock, turn.feed.add, control
        turn.on_stop.append(self._withdraw_all)
        self._ids, self._turn = ids, turn
        self._previewed: dict[str | None, tuple[PermissionRequest, list[Verdict]]] = {}
        self._open: dict[str, _Open] = {}
        self._id_of: dict[str, str] = {}
        self._waiters: dict[str, Detached] = {}
        self._context = contextvars.copy_context()  # The turn's caller's; the reader has an earlier lease's.

    def preview(self, preview: Preview, link: Link) -> None:
        own = preview.request
        seen = completed(own, self._setup.options)
        try:
            verdicts = verdicts_on(seen, self._setup, self._control)
        except Exception as error:
            link.refuse(own)
            return self._control.crash(error)
        self._previewed[own.tool_call_id] = (seen, verdicts)
        if self._turn.stop and not any(isinstance(verdict, Deny) for verdict in verdicts):
            link.refuse(own)
        elif all(isinstance(verdict, Allow) and verdict.input is None for verdict in verdicts):
            link.send(preview.go_on)
        else:
            self.add(own, link)

    def add(self, own: Request, link: Link) -> None:
        if own.id in self._id_of:
            return
        self._id_of[own.id] = id = self._ids.next_for(own.id)
        self._open[id] = _Open(own, link)
        options = self._setup.options
        request = attrs.evolve(completed(own, options) if isinstance(own, PermissionRequest) else own, id=id)
        self._clock.set_paused(True)
        self._publish(request)
        handler = options.on_permission if isinstance(request, PermissionRequest) else options.on_question
        if isinstance(request, PermissionRequest) and id in self._open:
            self._decide(request)
        if id not in self._open:  # It is decided, or a plugin that saw it has stopped the turn.
            return
        if handler is None:
            self._refuse(id, "default", "There is no handler to ask.")
        else:
            self._waiters = {id: waiter for id, waiter in self._waiters.items() if not waiter.done}
            self._waiters[id] = Detached(functools.partial(self._ask, handler, request), self._context)

    def _decide(self, request: PermissionRequest) -> None:
        seen, verdicts = self._previewed.pop(request.tool_call_id, (None, []))
        try:
            if seen is None or not _is_as_previewed(request, seen):
                verdicts = verdicts_on(request, self._setup, self._control)
            if (decided := decide(request, self._setup, verdicts)) is not None:
                self.answer(request.id, *decided)
        except Exception as error:
            self._refuse(request.id, "default", "A plugin failed.")
            self._control.crash(error)

    async def _ask(self, handler: Callable[..., object], request: Request) -> None:
        try:
            with anyio.move_on_after(self._setup.options.answer_timeout):
                value = defer if handler is defer else await call_handler(handler, request)
                if value is defer:
                    await anyio.sleep_forever()
                self.answer(request.id, value)
            self._refuse(request.id, "timeout", outcome="timed_out")
        except (Exception, SystemExit):
            log.exception("The handler for a %s failed, so the answer is no", request.type)
        finally:  # Also for a handler that awaited something which was cancelled.
            self._refuse(request.id, "default", "The handler failed.")

    def answer(self, id: str, value: object, by: Decider = "handler") -> bool:
        if (waiting := self._open.get(id)) is None:
            return False
        answer: Answer
        if isinstance(waiting.own, PermissionRequest):
            answer = _decision(value, self._setup)
            self._close(id, "allowed" if isinstance(answer, Allow) else "denied", by, answer.reason)
        else:
            answer = _answers(value, waiting.own)
            self._close(id, "answered" if answer else "declined", by)
        waiting.link.answer(waiting.own, answer)
        return True

    def withdraw(self, own_id: str, outcome: Outcome) -> None:
        """The CLI no longer waits."""
        if own_id in self._id_of:
            self._close(self._id_of[own_id], outcome, "cli")

    def _refuse(self, id: str, by: Decider, reason: str = "", *, outcome: Outcome | None = None) -> None:
        if waiting := self._open.get(id):
            refused: Outcome = "denied" if isinstance(waiting.own, PermissionRequest) else "declined"
            self._close(id, outcome or refused, by, reason)
            waiting.link.refuse(waiting.own)

    def _close(self, id: str, outcome: Outcome, by: Decider, reason: str = "") -> None:
        if waiting := self._open.pop(id, None):
            del self._id_of[waiting.own.id]
            if id in self._waiters:
                self._waiters[id].cancel()
            self._clock.set_paused(bool(self._open))
            self._publish(RequestResolved(id, outcome, decided_by=by, reason=reason))

    def _withdraw_all(self) -> None:
        """For an interrupt, which settles them on the CLI's side."""
        for id in list(self._open):
            self._close(id, "withdrawn", "stop")

    async def finish(self) -> None:
        for id in list(self._open):
            self._refuse(id, "stop", outcome="withdrawn")
        for waiter in list(self._waiters.values()):
            await waiter.wait(_HANDLER_EXIT_SECONDS)
