import uuid

from hagicode import InvalidOption, Notice
from hagicode.plugin import Driver, Frame, ProcessExited, Prompt, Relaunch
from hagicode_claude_code._ending import stop_work
from hagicode_claude_code._options import ClaudeCodeOptions
from hagicode_claude_code._state import State, Turn

# By the caller's `executable`, for the life of the host.
lacks_thinking_display: set[object] = set()


class ClaudeDriver(Driver[ClaudeCodeOptions, State]):
    async def open(self) -> None:
        options = self.options
        try:
            await self._call("initialize")
        except ProcessExited as exited:
            if "is already in use" in exited.stderr:
                raise InvalidOption(f"The conversation {options.session_id} exists; use `resume` for it.") from None
            if "unknown option '--thinking-display'" not in exited.stderr or not options.thinking_display:
                raise
            lacks_thinking_display.add(options.executable)
            raise Relaunch from None
        if options.thinking_display and options.executable in lacks_thinking_display:
            self.wire.emit(
                Notice("warning", "This build of Claude Code has no --thinking-display; its default applies.")
            )

    async def prompt(self, prompt: Prompt) -> None:
        if prompt.schema != self.options.output_schema:  # The CLI takes a schema only as it starts.
            raise Relaunch(output_schema=prompt.schema)
        state = self.state
        state.turn = Turn(set(), is_compaction=prompt.interpret and prompt.text.lstrip().startswith("/compact"))
        state.is_ours = not (state.is_busy or state.sends_lifecycle)
        state.is_aside = False
        state.work.begin_turn()
        await self.steer(prompt)

    async def steer(self, prompt: Prompt) -> None:
        assert self.state.turn is not None
        id = str(uuid.uuid4())
        self.state.turn.unanswered.add(id)
        message = {"role": "user", "content": _content(prompt)}
        self.wire.send({"type": "user", "uuid": id, "message": message, "client_composed": not prompt.interpret})

    async def interrupt(self) -> None:
        if self.state.turn is not None:
            self.state.turn.is_stopping = True
        self.wire.emit(*stop_work(self.state, self.state.work.running))  # An interrupt alone leaves commands running.
        await self._call("interrupt", cancel_queued=True)

    async def _call(self, subtype: str, **fields: object) -> None:
        frame = self.state.control(subtype, **fields)
        await self.wire.call(frame, frame["request_id"])


def _content(prompt: Prompt) -> str | list[Frame]:
    if not prompt.images:
        return prompt.text
    sources = [{"type": "base64", "media_type": image.media_type, "data": image.base64} for image in prompt.images]
    text = [{"type": "text", "text": prompt.text}] if prompt.text.strip() else []
    return [*({"type": "image", "source": source} for source in sources), *text]
