"""Speaks to one Copilot SDK server."""

import os
from typing import Any

from hagicode import InvalidOption, McpServer
from hagicode.plugin import HOST_SERVER, CallFailed, Driver, Failure, Prompt, Relaunch, as_dict
from hagicode_copilot._checkout import trust_warnings
from hagicode_copilot._denied_urls import url_rules
from hagicode_copilot._endpoint import model_settings
from hagicode_copilot._options import CopilotOptions
from hagicode_copilot._requests import decline_open_questions
from hagicode_copilot._state import State, Turn

_PROTOCOL = 3
_HOST_TOOL_MILLISECONDS = 24 * 3600 * 1000  # The turn's own timeout is the limit.

# These errors share one generic code.
_NOT_FOUND = "Session not found"
_BAD_ID = "invalid sessionId"


class CopilotDriver(Driver[CopilotOptions, State]):
    async def _call(self, method: str, **params: Any) -> dict[str, Any]:
        return as_dict(await self.wire.call(self.state.rpc.request(method, params)))

    async def greet(self) -> None:
        hello = await self._call("connect")
        if (spoken := hello.get("protocolVersion")) != _PROTOCOL:
            raise Failure("protocol", f"Copilot {hello.get('version')} speaks SDK protocol {spoken}, not {_PROTOCOL}")

    async def open(self) -> None:
        await self.greet()
        folder = self.options.workdir
        denied = await url_rules(self.wire, self.state.rpc, folder)
        allowed = [os.path.realpath(folder / os.path.expanduser(path)) for path in self.options.allowed_paths]
        await self._take_up({**await self._settings(), "additionalDirectories": allowed})
        if not self.state.session:
            raise Failure("protocol", "Copilot gave the conversation no id")
        # Left alone, the server asks before every read, even inside the project.
        # Never give `workspacePath` here: writes under it are not asked about.
        paths = {"additionalDirectories": allowed, "includeTempDirectory": False}
        policy: dict[str, Any] = {"approveAllReadPermissionRequests": True, "paths": paths}
        if denied:
            policy["rules"] = {"approved": [], "denied": denied}
            # Or it would not look for URLs in commands.
            await self.wire.call(self.state.request("session.options.update", enableScriptSafety=True))
            self.state.checks_commands = True
        await self.wire.call(self.state.request("session.permissions.configure", **policy))

    async def _settings(self) -> dict[str, Any]:
        options, folder = self.options, str(self.options.workdir)
        model = model_settings(options, self.wire.env)
        for value in model.get("provider", {}).get("headers", {}).values():
            if len(value) >= 8:  # Shorter ones are no keys, and hiding them would mangle ordinary text.
                self.wire.hide(value)
        trusted = options.trust_project
        if trusted is None:  # The server would run a checkout's hooks even where the plain CLI would not.
            trusted = (await self._call("permissions.folderTrust.checkTrust", path=folder)).get("trusted") is True
            self.wire.emit(*(trust_warnings(options.workdir) if trusted else ()))
        settings = {
            **model,
            "workingDirectory": folder,
            "streaming": True,
            "includeSubAgentStreamingEvents": True,
            "requestPermission": True,
            "requestUserInput": True,
            "hooks": options.must_ask or None,
            "enableFileHooks": trusted,
            "enableConfigDiscovery": options.trust_project is not False,
            "trustWorkingDirectory": "session" if options.trust_project else None,
            "systemMessage": {"mode": "append", "content": options.system_prompt} if options.system_prompt else None,
            "reasoningEffort": options.effort,
            "availableTools": options.available_tools,
            "excludedTools": options.excluded_tools or None,
            "toolFilterPrecedence": "excluded",
            "mcpServers": {name: _mcp_entry(name, server) for name, server in options.mcp_servers.items()} or None,
            "envValueMode": "direct",  # Or an MCP server's `env` would be read as names of variables.
        }
        return {name: value for name, value in settings.items() if value is not None}

    async def _take_up(self, settings: dict[str, Any]) -> None:
        """Resumes first, because creating an id that exists would empty its conversation."""
        if wanted := self.options.resume or self.options.session_id:
            settings = {**settings, "sessionId": wanted}
            try:
                await self._call("session.resume", **settings)
                return
            except CallFailed as error:
                if _NOT_FOUND not in error.message and _BAD_ID not in error.message:
                    raise
                if self.options.resume:
                    raise Failure("session_not_found", f"Copilot has no conversation {wanted}") from None
                if _BAD_ID in error.message:
                    raise InvalidOption(f"Copilot refuses the id {wanted!r}; use letters, digits and dashes.") from None
        await self._call("session.create", **settings)

    async def prompt(self, prompt: Prompt) -> None:
        self.state.turn = Turn(running=True)
        try:
            await self._send(prompt)
        except CallFailed as error:
            if _NOT_FOUND in error.message:  # The server drops a session after 35 idle minutes.
                raise Relaunch from None
            raise

    async def steer(self, prompt: Prompt) -> None:
        await self._send(prompt, mode="immediate")

    async def _send(self, prompt: Prompt, **params: Any) -> None:
        if prompt.images:
            params["attachments"] = [
                {"type": "blob", "data": image.base64, "mimeType": image.media_type} for image in prompt.images
            ]
        if prompt.schema is not None:
            schema = {"name": "output", "schema": prompt.schema, "strict": False}
            params["responseFormat"] = {"type": "json_schema", "jsonSchema": schema}
        await self.wire.call(self.state.request("session.send", prompt=prompt.text, **params))

    async def interrupt(self) -> None:
        self.state.turn.stopping = True
        await self.wire.call(self.state.request("session.abort"))
        for frame in decline_open_questions(self.state):  # An abort leaves them open.
            self.wire.send(frame)


def _mcp_entry(name: str, server: McpServer) -> dict[str, Any]:
    entry: dict[str, Any] = {"type": server.type, "tools": ["*"]}
    if name == HOST_SERVER:
        entry["timeout"] = _HOST_TOOL_MILLISECONDS
    elif server.timeout:
        entry["timeout"] = max(round(server.timeout * 1000), 1)
    if server.command:
        return {**entry, "command": server.command, "args": list(server.args), "env": dict(server.env)}
    return {**entry, "url": server.url, "headers": dict(server.headers)}
