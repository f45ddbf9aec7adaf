"""One of the client's sessions. It outlives the process behind it, which a change of model replaces."""

import uuid
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus

import hagicode
from hagicode import Event, PermissionRequest, QuestionRequest, Result, Session
from hagicode.plugin import Frame, Provider
from hagicode_acp_server import _aliases
from hagicode_acp_server._asking import Asker
from hagicode_acp_server._peer import INVALID_REQUEST, Peer, Refusal
from hagicode_acp_server._updates import Updates, ending


class Chat:
    def __init__(
        self, peer: Peer, tasks: TaskGroup, provider: Provider, options: dict[str, Any], *, has_forms: bool
    ) -> None:
        self.id, self.options = "", options
        self._peer, self._tasks, self._provider = peer, tasks, provider
        self._asker, self._updates = Asker(peer, options["cwd"]), Updates(options["cwd"])
        self._handlers: dict[str, Any] = {}
        if "permissions" in provider.capabilities:
            self._handlers["on_permission"] = self._asker.on_permission
        if has_forms and "questions" in provider.capabilities:
            self._handlers["on_question"] = self._asker.on_question
        self._session: Session | None = None
        self._chosen: str | None = None
        self._saved: str | None = None  # The CLI's id, once it has something to resume.
        self._leave, self._left, self._busy = anyio.Event(), anyio.Event(), anyio.Lock(fast_acquire=True)
        self._starting: anyio.CancelScope | None = None
        self._is_cancelled = False

    async def begin(self) -> None:
        self.id = str(uuid.uuid4())
        if "session_id" in self._provider.capabilities:
            self._chosen = self.id
            try:
                await self._opened()
            except (hagicode.InvalidOption, hagicode.Unsupported):  # OpenCode's ids have another form.
                self._chosen = None
        self.id = self._asker.session_id = (await self._opened()).id or self.id

    async def take_up(self, id: str, *, is_known: bool) -> None:
        """One that is known to exist needs no process until its next prompt."""
        self.id = self._asker.session_id = id
        self._saved = _aliases.own_id(self._provider.name, id)
        if not is_known:
            await self._opened()

    async def _opened(self) -> Session:
        if self._session is None:
            self._leave, self._left = anyio.Event(), anyio.Event()
            self._session = await self._tasks.start(self._hold, self._leave, self._left)
        assert self._session is not None
        return self._session

    async def _hold(self, leave: anyio.Event, left: anyio.Event, task_status: TaskStatus[Session]) -> None:
        options = (
            self.options | self._handlers | ({"resume": self._saved} if self._saved else {"session_id": self._chosen})
        )
        try:
            async with hagicode.open_session(self._provider.name, **options) as session:
                task_status.started(session)
                await leave.wait()
        finally:
            left.set()

    async def _shut(self) -> None:
        if self._session is not None:
            self._session = None
            self._leave.set()
            await self._left.wait()

    async def close(self) -> None:
        await self.cancel()
        async with self._busy:
            await self._shut()

    async def use_model(self, model: str | None) -> None:
        """From the next prompt on. If the CLI refuses it, the earlier one stays."""
        async with self._busy:
            if model == (earlier := self.options).get("model"):
                return
            if self._saved and "resume" not in self._provider.capabilities:
                raise hagicode.Unsupported(f"{self._provider.name} cannot change the model of a conversation.")
            await self._shut()
            self.options = earlier | {"model": model}
            try:
                await self._opened()
            except hagicode.HagicodeError:
                self.options = earlier
                raise

    async def show(self, event: Event) -> None:
        if update := self._updates.of(event):
            await self._peer.notify("session/update", {"sessionId": self.id, "update": update})

    async def prompt(self, text: str, images: list[bytes]) -> Frame:
        if self._starting is not None:
            raise Refusal(INVALID_REQUEST, "This session has a prompt under way. Wait for it, or cancel it.")
        self._starting, self._is_cancelled = anyio.CancelScope(), False
        try:
            async with self._busy:
                with self._starting:
                    await self._opened()
                if self._is_cancelled or self._session is None:
                    return ending(Result(status="cancelled"))
                return ending(await self._run(self._session, text, images))
        finally:
            self._starting = None
            self._asker.caught_up.clear()

    async def _run(self, session: Session, text: str, images: list[bytes]) -> Result:
        async with session.stream(text, images=images) as turn:
            if self._is_cancelled:  # It came while there was no turn to interrupt.
                await session.interrupt()
            async for event in turn:
                self._note(session.id)
                await self.show(event)
                if isinstance(event, PermissionRequest | QuestionRequest):
                    self._asker.caught_up[event.id].set()
        return turn.result

    def _note(self, own: str | None) -> None:
        if own and own != self._saved:
            self._saved = own
            if own != self.id:
                _aliases.remember(self._provider.name, self.id, own)

    async def cancel(self) -> None:
        if self._starting is not None:
            self._is_cancelled = True
            self._starting.cancel()
            if self._session is not None:
                await self._session.interrupt()
