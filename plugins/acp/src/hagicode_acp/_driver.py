"""Our side of the conversation: handshake, session, prompt and cancel."""

import math
import re
import shutil
from collections.abc import Iterator, Mapping

import anyio

from hagicode import InvalidOption, McpServer, Notice, SessionStarted, Unsupported
from hagicode.plugin import CallFailed, Driver, Failure, Frame, Prompt, as_dict, as_dicts, as_str
from hagicode_acp._failures import start_kind, words_of
from hagicode_acp._options import AcpOptions
from hagicode_acp._requests import withdraw
from hagicode_acp._settings import check_mode, settings_calls
from hagicode_acp._state import State, Turn
from hagicode_acp._wire import ACP_VERSION

_HELLO = {
    "protocolVersion": ACP_VERSION,
    # Forms are offered even with no handler: in a pool the next lease may have one.
    # Files and terminals are not: an agent would then leave that work to us.
    "clientCapabilities": {"elicitation": {"form": {}}, "session": {"configOptions": {"boolean": {}}}},
    "clientInfo": {"name": "hagicode", "version": "1"},
}
_SECRET_NAME = re.compile(r"key|token|secret|passw|credential|authorization|cookie", re.IGNORECASE)


class AcpDriver(Driver[AcpOptions, State]):
    _abilities: Frame
    _place: Frame
    _session: Frame
    _rested_at = -math.inf

    async def greet(self) -> None:
        hello = await self._call("initialize", _HELLO)
        if (version := hello.get("protocolVersion")) != ACP_VERSION:
            raise Failure("protocol", f"The agent speaks version {version} of ACP, not version {ACP_VERSION}")
        self._abilities = as_dict(hello.get("agentCapabilities"))
        if self.options.auth_method is not None:
            await self._log_in(self.options.auth_method, as_dicts(hello.get("authMethods")))

    async def open(self) -> None:
        await self.greet()
        servers = [self._describe(name, server) for name, server in self.state.quirks.settings().mcp_servers.items()]
        self._place = place = {"cwd": str(self.options.workdir), "mcpServers": servers}
        await (self._resume(self.options.resume, place) if self.options.resume else self._begin(place))
        notices = check_mode(self.state)
        await self._apply_settings(again=False)
        self.wire.emit(SessionStarted(self.state.session_id, resumed=bool(self.options.resume)), *notices)

    async def reuse(self) -> None:
        await self._apply_settings(again=True)

    async def prompt(self, prompt: Prompt) -> None:
        if prompt.images and not as_dict(self._abilities.get("promptCapabilities")).get("image"):
            raise Unsupported("This agent does not take images. Leave them out.")
        if anyio.current_time() < self._rested_at:
            await anyio.sleep_until(self._rested_at)
        await self.state.quirks.ready()
        literal = self.state.quirks.literal(prompt.text)
        text = prompt.text if prompt.interpret else literal
        blocks: list[Frame] = [{"type": "text", "text": text}] if text else []
        blocks += [{"type": "image", "mimeType": image.media_type, "data": image.base64} for image in prompt.images]
        self.state.turn = Turn(is_command=prompt.interpret and literal[:1] != text[:1])
        self.wire.send(self.state.rpc.request("session/prompt", {"sessionId": self.state.session_id, "prompt": blocks}))

    async def interrupt(self) -> None:
        if self.state.turn is not None:
            self.state.turn.cancelling = True
        self._rested_at = anyio.current_time() + self.state.quirks.seconds_after_cancel
        self.wire.send(self.state.rpc.notification("session/cancel", {"sessionId": self.state.session_id}))
        self.wire.emit(*withdraw(self.state, lambda request: True))

    async def _call(self, method: str, params: Frame) -> Frame:
        try:
            return as_dict(await self.wire.call(self.state.rpc.request(method, params)))
        except CallFailed as error:
            kind = start_kind(error, resuming=method in ("session/load", "session/resume", "session/fork"))
            is_login = method == self.state.quirks.login_method
            raise Failure("auth" if is_login else kind, f"{method} failed: {words_of(error)}") from None

    async def _log_in(self, name: str, advertised: list[Frame]) -> None:
        call, info = self.state.quirks.login_method, dict(self.options.auth_info)
        # A terminal method is a program for the user to run, not an id for this call.
        usable = [as_str(method.get("id")) for method in advertised if method.get("type") != "terminal"]
        if call == "authenticate" and name not in usable:
            remedy = f"use one of: {', '.join(usable)}" if usable else "log in with the CLI itself and leave it out"
            raise InvalidOption(f"This agent has no `auth_method` {name!r} that works without a terminal; {remedy}.")
        for secret in _secrets_in(info):
            self.wire.hide(secret)
        await self._call(call, {"methodId": name, **({"_meta": info} if info else {})})

    def _describe(self, name: str, server: McpServer) -> Frame:
        if server.command:
            command = shutil.which(server.command, path=self.wire.env.get("PATH")) or server.command
            return {"name": name, "command": command, "args": list(server.args), "env": _pairs(server.env)}
        is_advertised = as_dict(self._abilities.get("mcpCapabilities")).get(str(server.type))
        if not is_advertised and server.type not in self.state.quirks.mcp_transports:
            raise Unsupported(f"This agent does not take MCP servers over {server.type}. Give {name!r} a `command`.")
        return {"type": server.type, "name": name, "url": server.url, "headers": _pairs(server.headers)}

    async def _begin(self, place: Frame) -> None:
        self.state.cost_so_far = 0
        if (chosen := self.options.session_id) and self.state.quirks.loads_new_ids:
            self.state.session_id = chosen
            self._session = await self._call("session/load", {"sessionId": chosen, **place})
            if self.state.replayed:
                raise InvalidOption(f"The conversation {chosen!r} exists. Continue it with `resume`.")
            return
        self._session = await self._call("session/new", place)
        self.state.session_id = as_str(self._session.get("sessionId"))
        if not self.state.session_id:
            raise Failure("protocol", "The agent opened a session without an id")

    async def _resume(self, id: str, place: Frame) -> None:
        advertised = {
            "session/resume": as_dict(self._abilities.get("sessionCapabilities")).get("resume") not in (None, False),
            "session/load": self._abilities.get("loadSession"),
        }
        method = next(filter(advertised.get, self.state.quirks.resume_methods), None)
        if method is None:
            raise Unsupported("This agent cannot take up a conversation in a new process. Start a new session.")
        self.state.session_id = id
        self._session = await self._call(method, {"sessionId": id, **place})
        found = await self.state.quirks.has_resumed(self._session, self.state.replayed, self._call)
        if not found or self._session.get("sessionId") not in (None, id):
            raise Failure("session_not_found", f"The agent has no conversation {id!r}")
        if method == "session/load" and not self.state.replayed:
            self.wire.emit(Notice("warning", f"The agent showed no history for {id!r}, so it may have started afresh."))

    async def _apply_settings(self, *, again: bool) -> None:
        for method, params in settings_calls(self._session, self.state, again=again):
            await self._call(method, {"sessionId": self.state.session_id, **params})
            if method == "session/set_model":  # A running total starts again with the model.
                self.state.tokens_so_far = {}
                if self.state.quirks.model_drops_servers and self._place["mcpServers"]:
                    await self._call("session/load", {"sessionId": self.state.session_id, **self._place})


def _pairs(values: Mapping[str, str]) -> list[Frame]:
    return [{"name": name, "value": value} for name, value in values.items()]


def _secrets_in(info: Mapping[str, object]) -> Iterator[str]:
    for name, value in info.items():
        if isinstance(value, Mapping):
            yield from _secrets_in(value)
        elif isinstance(value, str) and _SECRET_NAME.search(name):
            yield from (value, value.removeprefix("Bearer "))
