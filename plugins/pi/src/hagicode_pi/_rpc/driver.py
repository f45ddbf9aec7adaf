import re
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from hagicode import UsageError
from hagicode.plugin import CallFailed, Driver, End, Failure, Frame, ProcessExited, Prompt, as_dict, as_str
from hagicode_pi._rpc.mapper import RpcMapper
from hagicode_pi._rpc.options import RpcOptions

OptionsT = TypeVar("OptionsT", bound=RpcOptions)
MapperT = TypeVar("MapperT", bound=RpcMapper)


def message_fields(text: str, prompt: Prompt) -> Frame:
    images = [{"type": "image", "data": image.base64, "mimeType": image.media_type} for image in prompt.images]
    return {"message": text, "images": images or None}


class RpcDriver(Driver[OptionsT, MapperT]):
    """Speaks to Pi or a fork of it. A subclass extends `open`, and says how a prompt is kept literal."""

    no_such_session: ClassVar[str]
    """A pattern for what the CLI says as it exits over an id that it cannot resume."""

    def wire_text(self, prompt: Prompt) -> str:
        raise NotImplementedError

    async def call(self, command: str, **fields: Any) -> Frame:
        return as_dict(await self.wire.call(self.state.command(command, **fields)))

    async def join_session(self) -> Frame:
        """Checks that the CLI is in the conversation that was asked for, and gives its state."""
        wanted = self.options.resume
        if wanted and self.options.no_session:
            raise Failure("session_not_found", "With `no_session`, a conversation ends with its process")
        # The CLIs start afresh under a path that does not exist, and take any id that begins with the given one.
        is_path = bool(wanted and re.search(r"[/\\]|\.jsonl$", wanted))
        if wanted and is_path and not (self.options.workdir / Path(wanted).expanduser()).is_file():
            raise Failure("session_not_found", f"The session file {wanted} does not exist")
        try:
            state = await self.call("get_state")
        except ProcessExited as exited:
            if wanted and (said := re.search(self.no_such_session, exited.stderr)):
                raise Failure("session_not_found", said[0]) from None
            raise
        id = as_str(state.get("sessionId"))
        if wanted and not is_path and id != wanted:
            raise Failure("session_not_found", f"No conversation has the id {wanted!r}")
        self.wire.emit(*self.state.enter_session(id, resumed=bool(wanted)))
        return state

    async def prompt(self, prompt: Prompt) -> None:
        behind_a_run = "followUp" if self.state.is_busy else None  # One that an extension started.
        fields = message_fields(self.wire_text(prompt), prompt)
        command = self.state.command("prompt", **fields, streamingBehavior=behind_a_run)
        self.state.begin(command["id"])
        await self.wire.call(command)  # Until it is accepted, an abort would find nothing to stop.

    async def steer(self, prompt: Prompt) -> None:
        self.state.has_queued = True
        await self.call("steer", **message_fields(self.wire_text(prompt), prompt))
        if self.state.prompt_id is None and self.state.has_queued:
            if not await self._clear_queue():
                self.wire.emit(End(retire=True))
            raise UsageError("The turn ended before it could be steered. Send the text as a new turn.")

    async def interrupt(self) -> None:
        state = self.state
        state.is_stopping = True
        is_clean = not state.has_queued or await self._clear_queue()
        self.wire.start(self._close_dialogs)  # Runs after the abort has left, so the agent cannot act on it.
        await self.call("abort")
        self.wire.emit(*state.end(retire=not is_clean))

    async def _close_dialogs(self) -> None:
        """An abort is answered once the run has stopped, which an open dialog can prevent."""
        for id in list(self.state.dialogs):
            for answer in self.state.respond(id, cancelled=True):
                self.wire.send(answer)

    async def _clear_queue(self) -> bool:
        """Queued messages outlive a turn, and would run with the next prompt. Only newer Pi can drop them."""
        try:
            await self.call("clear_queue")
        except CallFailed:
            return False
        self.state.has_queued = False
        return True
