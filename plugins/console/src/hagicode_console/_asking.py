"""Puts an agent's permission requests and questions to the person at the terminal."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import anyio

from hagicode import Allow, Deny, PermissionRequest, Provider, Question, QuestionRequest
from hagicode_console._host import Host
from hagicode_console._text import one_line, printable
from hagicode_console._view import View

if TYPE_CHECKING:
    from hagicode_console._keyboard import Keyboard

YES = ("y", "yes")


class Asker:
    def __init__(self, host: Host, view: View) -> None:
        self._host, self._view = host, view
        self._one_at_a_time = anyio.Lock()

    def handlers(self, provider: Provider) -> dict[str, Any]:
        """The options that bring requests here. Without a terminal there are none, so the core says no."""
        if not self._host.has_terminal:
            return {}
        permission = {"on_permission": self.permit} if "permissions" in provider.capabilities else {}
        return {**permission, "on_question": self.answer}

    @functools.cached_property
    def _keyboard(self) -> "Keyboard":
        from hagicode_console._keyboard import Keyboard  # noqa: PLC0415  (a run that asks nothing need not load it)

        return Keyboard(self._host)

    @property
    def is_waiting(self) -> bool:
        return self._one_at_a_time.statistics().tasks_waiting > 0

    @contextlib.asynccontextmanager
    async def screen(self) -> AsyncIterator[None]:
        """The screen and the keyboard, for one reader at a time."""
        async with self._one_at_a_time:
            with self._view.paused():
                yield

    @contextlib.asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        async with self.screen():
            self._keyboard.forget_typing()
            yield

    async def permit(self, request: PermissionRequest) -> bool | Allow | Deny:
        async with self._asking():
            self._view.show_request(request)
            return (await self._keyboard.read("  Allow? [y/N] ") or "").strip().lower() in YES

    async def answer(self, request: QuestionRequest) -> dict[str, list[str]] | None:
        answers = {}
        async with self._asking():
            for question in request.questions:
                if not (values := await self._ask(question)):
                    return None
                answers[question.text] = values
        return answers

    async def _ask(self, question: Question) -> list[str]:
        self._view.line(("? ", "yellow"), (printable(question.text), "bold"))
        labels = {str(number): choice.label for number, choice in enumerate(question.options, 1)}
        for number, choice in zip(labels, question.options, strict=True):
            self._view.line(f"    {number}. {one_line(choice.label)}  ", (one_line(choice.description), "dim"))
        offer = "Your answer" if not labels else "Numbers or text" if question.multi_select else "A number or text"
        while typed := (await self._keyboard.read(f"  {offer} (Enter declines): ") or "").strip():
            if named := [label for label in labels.values() if label.casefold() == typed.casefold()]:
                return named[:1]
            if not labels or not re.fullmatch(r"\d[\d,\s]*", typed):
                return [typed]
            numbers = list(dict.fromkeys(re.findall(r"\d+", typed)))
            if set(numbers) <= set(labels) and (question.multi_select or len(numbers) == 1):
                return [labels[number] for number in numbers]
            self._view.line((f"  Choose {'any' if question.multi_select else 'one'} of 1 to {len(labels)}.", "yellow"))
        return []
