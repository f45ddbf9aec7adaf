"""What only an extension can do in Pi, done through the bridge."""

import json
from typing import Any, Literal

import anyio

from hagicode_pi import types
from hagicode_pi._bridge import COMMAND
from hagicode_pi._extension import one_of
from hagicode_pi._sdk.commands import Commands, PiError, refusals

Direction = Literal["forward", "backward"]
Content = str | list[dict[str, Any]]


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


class Actions(Commands):
    async def call(self, member: str, *arguments: Any) -> Any:
        """Calls or reads any member of Pi's extension API that deals in JSON, as `pi.NAME` or `ctx.NAME`."""
        wire, state = await self._connection()
        frame = state.command("prompt")
        id = frame["id"]
        frame["message"] = f"/{COMMAND} {json.dumps({'id': id, 'path': member, 'args': arguments}, allow_nan=False)}"
        state.results[id] = {"error": "hagicode's extension gave no result"}
        try:
            with refusals(member):
                await wire.call(frame)  # Answered after the command, and so after its result.
        finally:
            result = state.results.pop(id)
        if "error" in result:
            raise PiError(f"Pi refused {member}: {result['error']}")
        return result.get("value")

    async def navigate_tree(
        self,
        entry_id: str,
        *,
        summarize: bool = False,
        instructions: str | None = None,
        replace_instructions: bool = False,
        label: str | None = None,
    ) -> bool:
        """Moves within the session to the entry; for a user message, to just before it. `False` if cancelled."""
        how = _given(
            summarize=summarize, customInstructions=instructions, replaceInstructions=replace_instructions, label=label
        )
        return not (await self.call("ctx.navigateTree", entry_id, how))["cancelled"]

    async def set_label(self, entry_id: str, label: str | None) -> None:
        await self.call("pi.setLabel", entry_id, *([label] if label else []))

    async def append_entry(self, custom_type: str, data: Any = None) -> None:
        """Stores data in the session. The model does not see it."""
        await self.call("pi.appendEntry", custom_type, data)

    async def send_message(
        self,
        custom_type: str,
        content: Content,
        *,
        display: bool = True,
        details: Any = None,
        trigger_turn: bool | None = None,
        deliver_as: Literal["steer", "followUp", "nextTurn"] | None = None,
    ) -> None:
        """Adds a custom message, which the model sees."""
        message = _given(customType=custom_type, content=content, display=display, details=details)
        await self.call("pi.sendMessage", message, _given(triggerTurn=trigger_turn, deliverAs=deliver_as))

    async def send_user_message(
        self, content: Content, *, deliver_as: Literal["steer", "followUp"] | None = None
    ) -> None:
        """Starts a run; during one, it needs `deliver_as`. From a command, that run belongs to the command's turn."""
        await self.call("pi.sendUserMessage", content, _given(deliverAs=deliver_as))

    async def wait_for_idle(self, timeout: float | None = None) -> None:
        """Not for a handler or a tool, which the run itself waits for. At `TimeoutError` the run goes on."""
        with anyio.fail_after(timeout):
            await self.call("ctx.waitForIdle")

    async def get_active_tools(self) -> list[str]:
        return list(await self.call("pi.getActiveTools"))

    async def get_all_tools(self) -> list[types.ToolInfo]:
        return list(await self.call("pi.getAllTools"))

    async def set_active_tools(self, names: list[str] | tuple[str, ...]) -> None:
        await self.call("pi.setActiveTools", names)

    async def get_scoped_models(self) -> list[types.ScopedModel]:
        return list(await self.call("ctx.scopedModels"))

    async def cycle_model(self, direction: Direction = "forward") -> types.ModelCycle | None:
        """Moves to the next of the scoped, or else of the available, models. `None` if there is only one."""
        if one_of(direction, Direction) == "forward":
            cycle: types.ModelCycle | None = await self.request("cycle_model")
            return cycle
        # Pi's RPC command has no direction.
        ring = [(model["provider"], model["id"]) for model in await self.get_available_models()]
        scoped = {(item["model"]["provider"], item["model"]["id"]): item for item in await self.get_scoped_models()}
        ring = [name for name in scoped if name in ring] if scoped else ring
        if len(ring) < 2:
            return None
        current = (await self.get_state()).get("model")
        name = current and (current["provider"], current["id"])
        previous = ring[ring.index(name) - 1 if name in ring else -1]
        model = await self.set_model(*previous)
        if scoped and (level := scoped[previous].get("thinkingLevel")):
            await self.set_thinking_level(level)
        return {"model": model, "thinkingLevel": (await self.get_state())["thinkingLevel"], "isScoped": bool(scoped)}

    async def get_system_prompt(self) -> str:
        return str(await self.call("ctx.getSystemPrompt"))

    async def register_provider(self, name: str, provider: types.ModelProvider) -> None:
        """Adds or changes a model provider for this process only, for example to give it a key."""
        wire, _ = await self._connection()
        for secret in filter(None, [provider.get("apiKey"), *provider.get("headers", {}).values()]):
            wire.hide(secret)
        await self.call("pi.registerProvider", name, provider)

    async def emit(self, channel: str, data: Any = None) -> None:
        """Sends on the event bus that Pi's extensions share."""
        await self.call("pi.events.emit", channel, data)

    async def reload(self) -> None:
        """Makes Pi read its extensions, skills, templates and settings again."""
        await self.call("ctx.reload")
