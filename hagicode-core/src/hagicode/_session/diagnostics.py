"""What a CLI said outside its protocol, and the errors built from that."""

import logging
import re
from collections.abc import Callable, Iterable

import attrs

from hagicode._contract.driver import Failure
from hagicode._results import TurnError
from hagicode._secrets import masked
from hagicode._wire.jsonrpc import CallFailed

log = logging.getLogger("hagicode")

_TAIL_CHARACTERS = 4000
_KEPT_BYTES = 32 * 1024  # More than the tail, so that a key cut in two never shows.
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COMPLAINT_ABOUT_ARGUMENTS = re.compile(r"unknown|unrecognized|unexpected|invalid|missing|usage:", re.IGNORECASE)


class Diagnostics:
    def __init__(self, name: str) -> None:
        self._name = name
        self._tail = bytearray()
        self._secrets: list[str] = []
        self._finders: list[Callable[[], Iterable[str]]] = []

    @property
    def secrets(self) -> list[str]:
        while self._finders:
            self.hide(self._finders.pop()())
        return self._secrets

    def hide(self, secrets: Iterable[str]) -> None:
        self._secrets[:] = sorted(filter(None, {*self._secrets, *secrets}), key=len, reverse=True)

    def hide_later(self, find: Callable[[], Iterable[str]]) -> None:
        """Most processes have nothing to report, and so are spared the search."""
        self._finders.append(find)

    def add(self, data: bytes) -> None:
        self._tail += data[-_KEPT_BYTES:]
        del self._tail[:-_KEPT_BYTES]

    def clean(self, text: str) -> str:
        return masked(_TERMINAL_CODES.sub("", text), self.secrets) if text else ""

    @property
    def tail(self) -> str:
        return self.clean(self._tail.decode(errors="replace"))[-_TAIL_CHARACTERS:].strip()

    @property
    def blames_arguments(self) -> bool:
        return bool(_COMPLAINT_ABOUT_ARGUMENTS.search(self.tail))

    def complete(self, error: TurnError) -> TurnError:
        return attrs.evolve(error, message=self.clean(error.message), stderr=self.clean(error.stderr) or self.tail)

    def crash(self, exit_code: int | None) -> TurnError:
        how = "closed its output" if exit_code is None else f"exited with code {exit_code}"
        lines = [line.strip() for line in self.tail.split("\n") if line.strip()]
        errors = [line for line in lines if re.match(r"(\w*error|fatal)\b", line, re.IGNORECASE)]
        said = f": {(errors or lines)[-1][-300:]}" if lines else ""
        return TurnError("crashed", f"{self._name} {how} before it finished{said}", exit_code=exit_code)

    def of_exception(self, error: Exception) -> TurnError:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Failure):
            return TurnError(error.kind, error.message)
        if isinstance(error, CallFailed):
            return TurnError("protocol", f"{self._name} refused a call: {error.message}")
        message = self.clean(f"The {self._name} plugin or a wrapper raised {type(error).__name__}: {error}")
        log.debug("%s", message)
        return TurnError("protocol", message)
