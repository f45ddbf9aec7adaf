"""Pi's RPC commands, one method each."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

import anyio

from hagicode import HagicodeError, InvalidOption
from hagicode.plugin import CallFailed, ProcessExited, Prompt, Wire, load_image
from hagicode_pi import types
from hagicode_pi._bridge import COMMAND, BridgeState, wire_text
from hagicode_pi._extension import one_of
from hagicode_pi._rpc.driver import message_fields

ImageSource = str | os.PathLike[str] | bytes


class PiError(HagicodeError):
    """Pi refused a command, or ended before it answered."""


@contextlib.contextmanager
def refusals(what: str) -> Iterator[None]:
    try:
        yield
    except CallFailed as refusal:
        raise PiError(f"Pi refused {what}: {refusal.message}") from None
    except ProcessExited:
        raise PiError(f"Pi ended before it answered {what}. The next call starts it again.") from None


class Commands:
    async def _connection(self) -> tuple[Wire, BridgeState]:
        raise NotImplementedError

    async def request(self, /, command: str, **fields: Any) -> Any:
        """Sends any RPC command, and gives its `data`. For commands that are newer than this client."""
        wire, state = await self._connection()
        with refusals(command):
            return await wire.call(state.command(command, **fields))

    # The queue.

    async def steer(self, text: str, *, images: Iterable[ImageSource] = (), interpret: bool = False) -> None:
        """Queues a message for after the tools that are running."""
        await self._queue("steer", text, images, interpret)

    async def follow_up(self, text: str, *, images: Iterable[ImageSource] = (), interpret: bool = False) -> None:
        """Queues a message for after the answer, within the same turn. With no turn running, it joins the next."""
        await self._queue("follow_up", text, images, interpret)

    async def _queue(self, command: str, text: str, images: Iterable[ImageSource], interpret: bool) -> None:
        prompt = Prompt(text, tuple(map(load_image, images)), interpret)
        await self.request(command, **message_fields(wire_text(prompt), prompt))

    async def get_queue(self) -> types.Queue:
        """The queued messages, which stay queued."""
        await self.get_state()  # By its answer, each earlier change has been heard of.
        _, state = await self._connection()
        return {"steering": [*state.queue.get("steering", ())], "followUp": [*state.queue.get("followUp", ())]}

    async def clear_queue(self) -> types.Queue:
        """Drops the queued messages, and gives them."""
        queue: types.Queue = await self.request("clear_queue")
        return queue

    async def abort(self) -> None:
        """Stops the run, a compaction or a retry. Unlike an interrupt, it keeps the queue and has no deadline."""
        await self.request("abort")

    async def set_steering_mode(self, mode: types.QueueMode) -> None:
        """Writes the user's settings.json."""
        await self.request("set_steering_mode", mode=one_of(mode, types.QueueMode))

    async def set_follow_up_mode(self, mode: types.QueueMode) -> None:
        """Writes the user's settings.json."""
        await self.request("set_follow_up_mode", mode=one_of(mode, types.QueueMode))

    # State.

    async def get_state(self) -> types.State:
        state: types.State = await self.request("get_state")
        return state

    async def get_messages(self) -> list[types.Message]:
        """The context of the current branch."""
        return list((await self.request("get_messages"))["messages"])

    async def get_last_assistant_text(self) -> str | None:
        text: str | None = (await self.request("get_last_assistant_text")).get("text")
        return text

    async def get_session_stats(self) -> types.Stats:
        stats: types.Stats = await self.request("get_session_stats")
        return stats

    async def get_commands(self) -> list[types.CommandInfo]:
        """The commands, prompt templates and skills that a prompt with `interpret=True` may start with."""
        return [command for command in (await self.request("get_commands"))["commands"] if command["name"] != COMMAND]

    # Models. Pi 0.73.1 also stores each choice in settings.json; 1.10.0 does not.

    async def get_available_models(self) -> list[types.Model]:
        """The models that Pi has a key for."""
        return list((await self.request("get_available_models"))["models"])

    async def set_model(self, provider: str, model_id: str) -> types.Model:
        model: types.Model = await self.request("set_model", provider=provider, modelId=model_id)
        return model

    async def get_available_thinking_levels(self) -> list[types.ThinkingLevel]:
        return list((await self.request("get_available_thinking_levels"))["levels"])

    async def set_thinking_level(self, level: types.ThinkingLevel) -> None:
        """Pi takes the nearest level that the model has."""
        await self.request("set_thinking_level", level=one_of(level, types.ThinkingLevel))

    async def cycle_thinking_level(self) -> types.ThinkingLevel | None:
        """The new level, or `None` if the model does not think."""
        cycle: dict[str, types.ThinkingLevel] | None = await self.request("cycle_thinking_level")
        return cycle["level"] if cycle else None

    # Compaction and retry.

    async def compact(self, instructions: str | None = None) -> types.Compaction:
        """Raises `PiError` if there is too little to compact, or if an extension cancels it."""
        compaction: types.Compaction = await self.request("compact", customInstructions=instructions)
        return compaction

    async def set_auto_compaction(self, enabled: bool) -> None:
        """Writes the user's settings.json."""
        await self.request("set_auto_compaction", enabled=bool(enabled))

    async def set_auto_retry(self, enabled: bool) -> None:
        """Writes the user's settings.json."""
        await self.request("set_auto_retry", enabled=bool(enabled))

    async def abort_retry(self) -> None:
        await self.request("abort_retry")

    # The caller's own shell.

    async def bash(self, command: str, *, exclude_from_context: bool = False) -> types.BashResult:
        """Runs a command without asking. The model sees it with the next prompt. Cancelling the call ends it."""
        wire, state = await self._connection()
        frame = state.command("bash", command=command, excludeFromContext=exclude_from_context or None)
        with refusals("bash"):
            try:
                result: types.BashResult = await wire.call(frame)
            except anyio.get_cancelled_exc_class():
                wire.send(state.command("abort_bash"))
                raise
        return result

    async def abort_bash(self) -> None:
        await self.request("abort_bash")

    # Sessions. Those that give a bool give `False` when an extension cancels the change.

    async def new_session(self, parent_session: str | os.PathLike[str] | None = None) -> bool:
        return not (await self.request("new_session", parentSession=_absolute(parent_session)))["cancelled"]

    async def switch_session(self, path: str | os.PathLike[str]) -> bool:
        if not os.path.isfile(file := _absolute(path) or ""):  # Pi would start an empty conversation there.
            raise InvalidOption(f"The session file {file} does not exist.")
        return not (await self.request("switch_session", sessionPath=file))["cancelled"]

    async def get_fork_messages(self) -> list[types.ForkPoint]:
        return list((await self.request("get_fork_messages"))["messages"])

    async def fork(self, entry_id: str) -> types.Fork:
        """Moves to a new session that ends just before this user message, whose text it gives."""
        fork: types.Fork = await self.request("fork", entryId=entry_id)
        return fork

    async def clone(self) -> bool:
        """Moves to a new session that holds the current branch."""
        return not (await self.request("clone"))["cancelled"]

    async def get_entries(self, since: str | None = None) -> types.Entries:
        """All entries, or those after the entry `since`."""
        entries: types.Entries = await self.request("get_entries", since=since)
        return entries

    async def get_tree(self) -> types.Tree:
        """Nests one level for each entry; for a long session, use `get_entries` or a `SessionFile`."""
        tree: types.Tree = await self.request("get_tree")
        return tree

    async def set_session_name(self, name: str) -> None:
        await self.request("set_session_name", name=name)

    async def export_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Gives the file's path. Without `path`, Pi picks a name in its working folder."""
        return str((await self.request("export_html", outputPath=_absolute(path)))["path"])


def _absolute(path: str | os.PathLike[str] | None) -> str | None:
    return None if path is None else os.path.abspath(os.path.expanduser(path))
