import contextlib
import re
from pathlib import Path

from hagicode import InvalidOption, Notice, Unsupported
from hagicode.plugin import Failure, Frame, Prompt
from hagicode_pi._bridge import wire_text
from hagicode_pi._mapper import PiMapper
from hagicode_pi._options import PiOptions
from hagicode_pi._rpc.driver import RpcDriver

_MOST_NAMED = 5
_NAMES_CODE = re.compile(rb'"(?:packages|extensions|shellPath|shellCommandPrefix)"')


def _project_code(cwd: str, takes_mcp: bool) -> list[str]:
    """Whether Pi runs these depends on the user's settings, so `Provider.project_code` cannot say it."""
    folder = Path(cwd, ".pi")
    found = [*sorted(folder.glob("extensions/*"))[:_MOST_NAMED], *(folder.glob("mcp.json") if takes_mcp else ())]
    with contextlib.suppress(OSError):
        if (settings := folder / "settings.json").is_file() and _NAMES_CODE.search(settings.read_bytes()):
            found.append(settings)
    return [path.relative_to(cwd).as_posix() for path in found]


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
        runs_by_default = options.trust_project is None and greeting.get("isTrusted")
        if runs_by_default and (code := _project_code(self.state.cwd, bool(greeting.get("takesMcp")))):
            message = f"Pi trusts this folder, so it runs the checkout's own code, unasked: {', '.join(code)}."
            self.wire.emit(Notice("warning", f"{message} From Pi 1.10.0, trust_project=False ignores it."))
        self._has_started = True
        await self._raise({"type": "session_start", "reason": "startup"})
        if any((entry.kind, entry.name) == ("event", "resources_discover") for entry in self.state.entries):
            from hagicode_pi._sdk.client import PiContext  # noqa: PLC0415

            await PiContext(self.wire, self.state, "").reload()  # At its start, Pi could not wait for Python.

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
