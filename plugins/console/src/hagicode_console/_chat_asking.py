"""The further answers of a chat: yes for the rest of it, and no with a reason."""

import re
from collections.abc import Callable

from hagicode import Allow, Deny, PermissionRequest
from hagicode_console._asking import YES, Asker
from hagicode_console._grants import Grant, grant_for
from hagicode_console._host import Host
from hagicode_console._intents import summary
from hagicode_console._text import one_line
from hagicode_console._view import View

_ALWAYS = ("a", "always")
_AS_BEFORE = Allow(reason="your answer for this chat")


class ChatAsker(Asker):
    """`say_later` takes a reason, for an agent that hears none with a denial."""

    def __init__(self, host: Host, view: View, say_later: Callable[[str], None] | None) -> None:
        super().__init__(host, view)
        self._say_later = say_later
        self._granted: set[object] = set()

    def forget_grants(self) -> None:
        self._granted.clear()

    def _is_granted(self, grant: Grant | None) -> bool:
        return grant is not None and grant.keys <= self._granted

    async def permit(self, request: PermissionRequest) -> Allow | Deny:
        grant = grant_for(request, self._view.folder)
        if self._is_granted(grant):
            return _AS_BEFORE
        async with self._asking():
            if self._is_granted(grant):  # While this one waited for the screen.
                return _AS_BEFORE
            self._view.show_request(request)
            always = f" · a: {grant.words}, for this chat" if grant else ""
            self._view.line((f"  y: once{always} · n, or a reason: deny", "dim"))
            typed = (await self._keyboard.read("  Allow? [y/a/N] " if grant else "  Allow? [y/N] ") or "").strip()
            while grant is None and typed.lower() in _ALWAYS:
                self._view.line(("  The CLI says too little to know this request again.", "yellow"))
                typed = (await self._keyboard.read("  Allow? [y/N] ") or "").strip()
            if grant and typed.lower() in _ALWAYS:
                self._granted |= grant.keys
            return Allow() if typed.lower() in (*YES, *_ALWAYS) else self._denial(request, typed)

    def _denial(self, request: PermissionRequest, typed: str) -> Deny:
        if not (reason := re.sub(r"^(no?$|n\s+|no?[,:]\s*)", "", typed, flags=re.IGNORECASE)):
            return Deny()
        if self._say_later is None:
            self._view.line(("  Denied, with your reason.", "yellow"))
        else:
            self._view.line(("  Denied. Your reason follows as the next prompt.", "yellow"))
            what = f"{request.tool} {one_line(summary(request, self._view.folder), 200)}".rstrip()
            self._say_later(f"I denied {what}. My reason: {reason}")
        return Deny(f"The user denied this, and says: {reason}")
