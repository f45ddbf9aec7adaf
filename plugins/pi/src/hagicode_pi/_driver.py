from hagicode import InvalidOption, Notice, Unsupported
from hagicode.plugin import Failure, Frame, Prompt
from hagicode_pi._bridge import wire_text
from hagicode_pi._mapper import PiMapper
from hagicode_pi._options import PiOptions
from hagicode_pi._rpc.driver import RpcDriver


class PiDriver(RpcDriver[PiOptions, PiMapper]):
    no_such_session = r"No session found matching .*|Session found in different project: .*"
    _has_started = False

    def wire_text(self, prompt: Prompt) -> str:
        return wire_text(prompt)

    async def open(self) -> None:
        options, state = self.options, await self.join_session()
        if (greeting := self.state.greeting) is None:
            raise Failure("protocol", "Pi did not load hagicode's extension, so it would run every tool unasked")
        if options.mcp_servers and not greeting.get("takesMcp"):
            raise Unsupported("This Pi has no MCP client. Upgrade it, or leave out `mcp_servers`.")
        if options.session_id and state.get("messageCount"):
            raise InvalidOption(f"The conversation {options.session_id!r} exists. Continue it with `resume`.")
        if options.resume and greeting.get("cwd") != str(options.workdir):
            self.wire.emit(Notice("warning", f"Pi works in the session's own folder, {greeting.get('cwd')}."))
        self._has_started = True
        await self._raise({"type": "session_start", "reason": "startup"})

    async def prompt(self, prompt: Prompt) -> None:
        self.state.is_command = wire_text(prompt).startswith("/")
        await super().prompt(prompt)

    async def close(self) -> None:
        if self._has_started:
            await self._raise({"type": "session_shutdown", "reason": "quit"})

    async def _raise(self, event: Frame) -> None:
        """For the two events during which Pi does not read its input, and so cannot wait for Python."""
        for entry in self.state.entries:
            if (entry.kind, entry.name) == ("event", event["type"]):
                await self.state.run(entry, dict(event), "", self.wire)
