import uuid

from hagicode import InvalidOption, Notice, Unsupported
from hagicode.plugin import CallFailed, Driver, Frame, ProcessExited, Prompt, Relaunch, as_dict, as_dicts, as_str
from hagicode_claude_code._ending import stop_work
from hagicode_claude_code._meter import Meter
from hagicode_claude_code._options import ClaudeCodeOptions
from hagicode_claude_code._requests import HOOKS
from hagicode_claude_code._state import State, Turn

# By the caller's `executable`, for the life of the host.
lacks_thinking_display: set[object] = set()


class ClaudeDriver(Driver[ClaudeCodeOptions, State]):
    async def open(self) -> None:
        options = self.options
        try:
            await self._call("initialize", hooks=HOOKS)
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
        if options.ask_always:
            await self._prepare_for_plugins()

    async def _prepare_for_plugins(self) -> None:
        state = self.state
        if "bareMode" in (await self._look_up("get_hooks_listing") or {}):
            raise Unsupported(
                "Claude Code's bare mode (--bare or CLAUDE_CODE_SIMPLE) runs no hooks, so plugins would miss calls."
            )
        if listed := await self._look_up("list_permission_rules"):
            rules = as_dicts(as_dict(listed.get("state")).get("rules"))
            asked = [as_str(rule.get("rule")) for rule in rules if rule.get("behavior") == "ask"]
            state.may_ask_about_commands = any(rule.startswith(("Bash", "PowerShell", "Read")) for rule in asked)
        if used := await self._look_up("get_usage", skip_behaviors=True):
            state.meter = Meter()  # A resumed conversation's totals do not start at nothing.
            state.meter.advance(as_dict(used.get("session")).get("model_usage"))
        else:
            self.wire.emit(Notice("warning", "This build of Claude Code tells its usage only at the end of a turn."))

    async def _look_up(self, subtype: str, **fields: object) -> Frame | None:
        """`None` from a build that does not know the request."""
        try:
            return await self._call(subtype, **fields)
        except CallFailed:
            return None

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

    async def _call(self, subtype: str, **fields: object) -> Frame:
        frame = self.state.control(subtype, **fields)
        return as_dict(await self.wire.call(frame, frame["request_id"]))


def _content(prompt: Prompt) -> str | list[Frame]:
    if not prompt.images:
        return prompt.text
    sources = [{"type": "base64", "media_type": image.media_type, "data": image.base64} for image in prompt.images]
    text = [{"type": "text", "text": prompt.text}] if prompt.text.strip() else []
    return [*({"type": "image", "source": source} for source in sources), *text]
