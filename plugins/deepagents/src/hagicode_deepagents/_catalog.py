"""Lists conversations with the CLI's own command, since it lists none over ACP."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hagicode import SessionInfo
from hagicode.plugin import Failure, Frame, as_dict, as_dicts, as_str, parse_frame
from hagicode_acp import AcpCatalog
from hagicode_deepagents._options import DeepAgentsOptions

_ALL = 10**6
_UUID_6 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-6([0-9a-f]{3})-.*")
_UUID_EPOCH = datetime(1582, 10, 15, tzinfo=UTC)


class DeepAgentsCatalog(AcpCatalog[DeepAgentsOptions]):
    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        result = await self.cli.run(lambda scratch: ["threads", "list", "--json", "-n", str(_ALL)])
        if result.exit_code != 0 or "data" not in (listed := as_dict(parse_frame(result.stdout))):
            raise Failure("protocol", f"`threads list` failed: {result.stderr.strip()[-500:]}")
        return [_described(thread) for thread in as_dicts(listed["data"]) if thread.get("message_count") != 0]


def _described(thread: Frame) -> SessionInfo:
    """A conversation over ACP has no `updated_at`, but the id of its last checkpoint holds the time."""
    time = _UUID_6.fullmatch(as_str(thread.get("latest_checkpoint_id")))
    updated = _UUID_EPOCH + timedelta(microseconds=int("".join(time.groups()), 16) // 10) if time else None
    title, cwd = as_str(thread.get("initial_prompt")), as_str(thread.get("cwd")) or None
    return SessionInfo(as_str(thread.get("thread_id")), title, cwd, updated)
