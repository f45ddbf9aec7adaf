"""Where Kimi 2.1 departs from the protocol."""

import re
from collections.abc import Awaitable, Callable

import anyio

from hagicode import Notice, PermissionRequest, TextDelta, TurnError
from hagicode.plugin import (
    CallFailed,
    End,
    Failure,
    Frame,
    Mapped,
    Reply,
    RestartMessage,
    Send,
    Task,
    Wire,
    as_dict,
    as_dicts,
    as_str,
)
from hagicode.process import resolve_environment
from hagicode_acp import Ending, Quirks, Tool
from hagicode_kimi._calls import checked, read_call
from hagicode_kimi._checkout import checkout_warnings
from hagicode_kimi._ending import corrected
from hagicode_kimi._journal import Journal
from hagicode_kimi._mode import RESET_CALL, reset
from hagicode_kimi._options import KimiOptions
from hagicode_kimi._user_rules import UserRules

# What is read from the journal is fed in as frames, so that a recording holds it and a replay needs no file.
_FOUND, _ACCOUNT = "_hagicode/journal_found", "_hagicode/journal_account"
_SERVERS_CALL = "mcp-status"
_JOURNAL_SECONDS = 3
_COMMAND_JOURNAL_SECONDS = 0.2  # Most commands leave nothing in it.

_COMPACTION = re.compile(
    r"Compacting conversation context(…| with instruction: .*)|Compaction cancelled\."
    r"|Compaction is blocked by the current turn; retry when the turn is idle\."
    r"|Compaction completed\.\n- Messages compacted: [\d,]+\n.*",
    re.DOTALL,
)
_SERVER = re.compile(r"^- (.+?) \(\w+\): ([\w-]+), \d+ tools(?: — (.*))?$", re.MULTILINE)


class Kimi(Quirks[KimiOptions]):
    modes = ("default",)
    unasking_modes = ("yolo", "auto")
    reads_every_chunk = True  # Compaction may come between two replies of one turn.

    def __init__(self, options: KimiOptions) -> None:
        super().__init__(options)
        env = resolve_environment(options.env, inherit=options.inherit_env)
        self._rules = UserRules(env, options)
        self._warnings = list(filter(None, [self._rules.warning, *checkout_warnings(options, env)]))
        self._opened: Reply | None = None  # The driver gets it once the mode is what Kimi says.
        self._journal = Journal()
        self._session_id = ""
        self._has_journal = self._is_command = self._is_asking_for_servers = False
        self._has_unsettled_servers = bool(options.mcp_servers)
        self._held: End | None = None

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        # It goes on in the conversation's first folder, whatever `cwd` says.
        query: Frame = {"cwd": str(self.options.workdir)}
        while True:
            page = await call("session/list", query)
            if any(session.get("sessionId") == self.options.resume for session in as_dicts(page.get("sessions"))):
                return True
            if not page.get("nextCursor"):
                raise Failure("session_not_found", "That conversation belongs to another folder; give it as `cwd`")
            query = {**query, "cursor": page["nextCursor"]}

    async def ready(self) -> None:
        await self._journal.begin_turn()

    def tool(self, tool: Tool) -> Tool:
        return read_call(tool)

    def permission_request(self, tool: Tool) -> Tool:
        return self._rules.applied_to(tool)

    def status_text(self, text: str, update: Frame) -> Notice | None:
        return Notice("compaction", text) if _COMPACTION.fullmatch(text) else None

    def end(self, end: End, ending: Ending) -> End:
        self._is_command = ending.is_command
        if end != End():
            return end
        # After a failed model call it just stops, also when tools ran before it.
        if not (ending.spoke_last or ending.declined_last or ending.is_command):
            return End(TurnError("model", "Kimi stopped without an answer"))
        return End()  # Only the journal knows whether the reply is whole.

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if frame.get("method") == _FOUND:
            self._has_journal = True
            return []
        if frame.get("method") == _ACCOUNT:
            return self._map_account(as_dict(frame.get("params")))
        if self._opened and frame.get("id") == RESET_CALL and "method" not in frame:
            return self._map_reset(self._opened, frame)
        if self._is_asking_for_servers and (answer := self._map_servers(frame)) is not None:
            return answer
        match items:
            case [Reply(result=result, error=None) as reply] if not (
                self._session_id or "protocolVersion" in as_dict(result)
            ):
                self._session_id = self.options.resume or as_str(as_dict(result).get("sessionId"))
                if self._session_id:
                    self._opened = reply
                    return [Send(reset(self._session_id))]
            case [*before, PermissionRequest() as request]:
                return [*before, checked(request, as_dict(as_dict(frame.get("params")).get("toolCall")))]
            case [*before, End() as end] if self._has_journal and not (end.cancelled or end.retire):
                self._held = end
                return [*before, Task(self._read_journal)]
        return items

    def _map_reset(self, opened: Reply, frame: Frame) -> list[Mapped]:
        self._opened = None
        if "error" in frame:
            why = as_str(as_dict(frame["error"]).get("message"))
            return [Reply(opened.id, error=CallFailed(f"Kimi did not take the mode in which it asks: {why}"))]
        return [*(Notice("warning", text) for text in self._warnings), opened, Task(self._find_journal)]

    async def _find_journal(self, wire: Wire) -> None:
        await anyio.to_thread.run_sync(self._journal.find, wire.env, self.options.workdir, self._session_id)
        if self._journal.is_found:
            await wire.feed({"method": _FOUND})

    async def _read_journal(self, wire: Wire) -> None:
        if not self._journal.is_found:  # A replay, which has the frame.
            return
        account: Frame = {}
        try:
            patience = _COMMAND_JOURNAL_SECONDS if self._is_command else _JOURNAL_SECONDS
            account = await self._journal.account(patience)
        finally:  # A turn that is being stopped needs its end too.
            await wire.feed({"method": _ACCOUNT, "params": account})

    def _map_account(self, account: Frame) -> list[Mapped]:
        if self._held is None:
            return []
        self._held = corrected(self._held, account)
        answer = as_str(account.get("answer"))
        items: list[Mapped] = [RestartMessage(), TextDelta(answer)] if answer else []
        if not (account.get("finish") and self._has_unsettled_servers):
            return [*items, *self._release()]
        # Only this command tells of a server that did not start, and before a turn they are still starting.
        self._has_unsettled_servers, self._is_asking_for_servers = False, True
        params = {"sessionId": self._session_id, "prompt": [{"type": "text", "text": "/mcp"}]}
        return [*items, Send({"jsonrpc": "2.0", "id": _SERVERS_CALL, "method": "session/prompt", "params": params})]

    def _map_servers(self, frame: Frame) -> list[Mapped] | None:
        if frame.get("id") == _SERVERS_CALL and "method" not in frame:
            self._is_asking_for_servers = False
            return self._release()
        update = as_dict(as_dict(frame.get("params")).get("update"))
        servers = _SERVER.findall(as_str(as_dict(update.get("content")).get("text")))
        if any(status == "pending" for _, status, _ in servers):
            self._has_unsettled_servers = True
        failed = [(name, why) for name, status, why in servers if status == "failed"]
        return [Notice("warning", f"The MCP server {name!r} did not start: {why}") for name, why in failed] or None

    def _release(self) -> list[Mapped]:
        end, self._held = self._held, None
        return [end] if end else []
