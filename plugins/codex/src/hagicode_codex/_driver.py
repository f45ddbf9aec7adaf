"""Speaks to one `codex app-server`."""

import contextlib
import json
from typing import Any

import attrs

from hagicode import Notice, TurnError, Unsupported
from hagicode.plugin import CallFailed, Driver, End, Failure, Prompt, as_dict, as_dicts, as_str
from hagicode_codex._config import Table, config_of, layers_in_force, project_folder
from hagicode_codex._limits import Limits
from hagicode_codex._options import CodexOptions
from hagicode_codex._schema import strict_form
from hagicode_codex._settings import OWN_ENDPOINT, thread_settings, turn_settings
from hagicode_codex._speech import Speech
from hagicode_codex._state import State, Turn

_HELLO = {
    "clientInfo": {"name": "hagicode", "version": "1"},
    "capabilities": {"experimentalApi": True},  # For ending commands, and for profiles.
}
_NOT_FOUND = ("no rollout found", "invalid thread id", "invalid session id")
_PROJECT_CODE = (
    "Codex's config trusts this folder, so it runs the checkout's own code, unasked: {}. "
    "Pass trust_project=False (--no-trust-project) to ignore it, or True if you trust it."
)


class CodexDriver(Driver[CodexOptions, State]):
    async def _call(self, method: str, **params: Any) -> dict[str, Any]:
        return as_dict(await self.wire.call(self.state.rpc.request(method, params)))

    async def greet(self) -> None:
        await self._call("initialize", **_HELLO)
        self.wire.send(self.state.rpc.notification("initialized"))

    async def open(self) -> None:
        options = self.options
        await self.greet()
        read = await self._call("config/read", cwd=str(options.workdir), includeLayers=True)
        layers = layers_in_force(read, options.trust_project)
        user_config = config_of(layers)
        if options.trust_project is None:
            await self._warn_of_project_code([layer for layer in layers if project_folder(layer)])
        self.state.limits = Limits.of(options, user_config, self.wire.env)
        settings = thread_settings(options, user_config)
        self.state.turn_settings = turn_settings(options, settings)
        if options.resume:
            await self._resume(options.resume, settings)
        else:
            await self._call("thread/start", **settings, experimentalRawEvents=True)  # To follow scripts.
        if not self.state.thread:
            raise Failure("protocol", "Codex gave the conversation no id")
        if self.state.rollouts:
            await self.state.rollouts.skip_the_past()

    async def _warn_of_project_code(self, layers: list[Table]) -> None:
        """Codex runs it only where the user's config trusts the folder, and a hook only if it trusts that too."""
        if not layers:
            return
        servers = as_dict(config_of(layers).get("mcp_servers"))
        found = [f"MCP server {name}" for name, entry in servers.items() if as_dict(entry).get("enabled", True)]
        for folder in as_dicts((await self._call("hooks/list", cwds=[str(self.options.workdir)])).get("data")):
            found += [
                f"hooks in {as_str(hook.get('sourcePath'))}"
                for hook in as_dicts(folder.get("hooks"))
                if hook.get("source") == "project" and hook.get("enabled") and hook.get("trustStatus") == "trusted"
            ]
        if found:
            self.wire.emit(Notice("warning", _PROJECT_CODE.format(", ".join(dict.fromkeys(found)))))

    async def _resume(self, thread: str, settings: dict[str, Any]) -> None:
        try:
            folder = str(self.options.workdir)
            await self._call("thread/resume", threadId=thread, cwd=folder, excludeTurns=True, **settings)
        except CallFailed as error:
            if any(words in error.message for words in _NOT_FOUND):
                raise Failure("session_not_found", f"Codex has no conversation {thread}") from None
            if "active writer" in error.message:
                raise Failure("protocol", f"Another Codex process has {thread} open; close that one first") from None
            if OWN_ENDPOINT in error.message and "no longer configured" in error.message:
                given = "`endpoint`, or `api_key` or `base_url`"
                raise Failure("auth", f"{thread} was started with {given}; give them again") from None
            raise

    async def prompt(self, prompt: Prompt) -> None:
        params = dict(self.state.turn_settings)
        self.state.turn = Turn(settings=params)
        self.state.turn.speech[self.state.thread] = Speech(keeps_parts=prompt.schema is None)
        self.state.requests.clear()
        if self.state.rollouts:
            self.state.rollouts.unchecked.clear()  # An interrupt cancels a check.
        if self.options.resume and self.options.system_prompt:
            # A resumed thread keeps its first instructions. Codex adds this text only when it has changed.
            params["additionalContext"] = {"instructions": {"kind": "application", "value": self.options.system_prompt}}
        if prompt.schema is not None and (strict := strict_form(prompt.schema)):
            params["outputSchema"] = strict
        elif prompt.schema is not None:
            wish = f"Give as your final answer only JSON that fits this JSON Schema:\n{json.dumps(prompt.schema)}"
            prompt = attrs.evolve(prompt, text=f"{prompt.text}\n\n{wish}")
        try:
            await self._call("turn/start", threadId=self.state.thread, input=_input(prompt), **params)
        except CallFailed as error:
            if "maximum length" not in error.message:
                raise
            self.wire.emit(End(TurnError("model", f"Codex refused the prompt: {error.message}")))

    async def steer(self, prompt: Prompt) -> None:
        state = self.state
        await self._call("turn/steer", threadId=state.thread, expectedTurnId=state.turn.id, input=_input(prompt))

    async def interrupt(self) -> None:
        state = self.state
        state.turn.stopping = True
        if state.turn.ending is not None:
            raise Unsupported("Only subagents or questions are left, and they end with the process.")
        with contextlib.suppress(CallFailed):  # The turn may have just ended.
            await self._call("turn/interrupt", threadId=state.thread, turnId=state.turn.id)
        await self._call("thread/backgroundTerminals/clean", threadId=state.thread)  # An interrupt leaves them running.


def _input(prompt: Prompt) -> list[dict[str, Any]]:
    images = [{"type": "image", "url": f"data:{image.media_type};base64,{image.base64}"} for image in prompt.images]
    return [{"type": "text", "text": prompt.text}, *images] if prompt.text else images
