"""What Hermes says on stderr. Its frames end every turn alike, so this is the only account of why."""

import re

import attrs
from attrs import field

from hagicode import Notice
from hagicode.plugin import StopReason

_RECORD = re.compile(r"\d{4}-\d\d-\d\d [\d:]{8} \[[A-Z]+\] [\w.]+: (.*)")
_OWN_TURN = re.compile(r"conversation turn: session=(\S+) .*? platform=acp ")
# After a turn Hermes may review it in the background, under the same id but with a limit of 16 calls.
_TURN_ENDED = re.compile(r"Turn ended\b.*?reason=(.*?) model=.* api_calls=\d+/(?!16 )\d+ .* session=(\S+)")
_DEAD_SERVER = re.compile(r"Failed to connect to MCP server ('.*?')(?: \(command=.*?\))?: (.*)")

# A status line starts with an emoji. A subagent's starts with its name in brackets, and the review prints none.
_STATUS = re.compile(r"\s*[^\x00-\x7f]+\s+(.*)")
_CAUSES: dict[StopReason, re.Pattern[str]] = {
    "token_limit": re.compile(
        r"(First r|R)esponse truncated|Truncated tool call|Reasoning exhausted|Thinking Budget Exhausted"
    ),
    "refusal": re.compile(r"The model declined to respond"),
    "context_limit": re.compile(r"Context length exceeded|Context overflow|Max compression attempts"),
    "empty": re.compile(r"No reply: the model returned empty content"),
}
_BROKEN = re.compile(r"Stream (interrupted|kept dropping)")


def cause_in(words: str) -> StopReason | None:
    """The stop reason that a sentence of Hermes's own stands for."""
    bare = re.sub(r"^\W+", "", words)
    return next((reason for reason, pattern in _CAUSES.items() if pattern.match(bare)), None)


@attrs.define
class TurnLog:
    """`exit_reason` is logged only if Hermes's loop ran to its end. `trouble` is the latest, and may have passed."""

    exit_reason: str = ""
    trouble: str = ""
    _sessions: set[str] = field(factory=set)

    def clear(self) -> None:
        self.exit_reason = self.trouble = ""

    def read(self, line: str) -> Notice | None:
        if record := _RECORD.search(line):  # Another thread's record may follow a status on its line.
            notice = self._read_record(record[1])
            return self._read_status(line[: record.start()]) or notice
        return self._read_status(line)

    def _read_record(self, message: str) -> Notice | None:
        if message.startswith("Prompt on session "):
            self.clear()
        elif turn := _OWN_TURN.match(message):
            self._sessions.add(turn[1])
        elif (ended := _TURN_ENDED.match(message)) and ended[2] in self._sessions:
            self.exit_reason = ended[1]
        elif server := _DEAD_SERVER.match(message):
            return Notice("warning", f"The MCP server {server[1]} did not start: {server[2]}")
        return None

    def _read_status(self, line: str) -> Notice | None:
        words = status[1] if (status := _STATUS.match(line)) else ""
        if words.startswith("Compacting context"):
            return Notice("compaction", "Hermes compacts the conversation.")
        if _BROKEN.match(words):
            self.trouble = "The model's stream broke before its reply was whole"
            return Notice("retry", "The model's stream broke.") if "network error" in words else None
        if words.startswith("Error: ") or cause_in(words):
            self.trouble = words.removeprefix("Error: ")
        return None
