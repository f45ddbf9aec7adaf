import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
from attrs import field

from hagicode import InvalidOption, Options
from hagicode.plugin import option, refuse_flags

_CONTINUE = "it would pick up whichever conversation ran last; use `resume`"
_REFUSED = {
    "--continue": _CONTINUE,
    "-c": _CONTINUE,
    **dict.fromkeys(("--resume", "-r"), "use `resume`"),
    "--session-id": "use `session_id`",
    **dict.fromkeys(("--input-format", "--output-format", "--permission-prompt-tool"), "the protocol needs its own"),
}
_WAITS = ("subagent_timeout", "subagent_work_timeout", "background_command_timeout", "background_grace")


@attrs.frozen(kw_only=True)
class ClaudeCodeOptions(Options):
    provider = "claude-code"

    api_key: str | None = field(default=None, repr=False, metadata=option("An Anthropic API key.", secret=True))
    base_url: str | None = field(default=None, metadata=option("Another endpoint for the Anthropic API."))
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = field(
        default=None, metadata=option("How hard the model thinks.")
    )
    thinking_display: Literal["summarized", "omitted", "highlights"] | None = field(
        default=None, metadata=option("How much of the model's thinking comes back as text.")
    )
    available_tools: Sequence[str] | None = field(
        default=None, metadata=option("The only built-in tools that the agent has; an empty list means none.")
    )
    approved_tools: Sequence[str] = field(
        default=(), metadata=option("Permission rules, such as Bash(git log:*), for what runs without asking.")
    )
    denied_tools: Sequence[str] = field(default=(), metadata=option("Permission rules for what never runs."))
    extra_directories: Sequence[str | Path] = field(default=(), metadata=option("More folders for the agent to use."))
    subagent_timeout: float | None = field(
        default=3600, metadata=option("Seconds that a turn waits for a background subagent.")
    )
    subagent_work_timeout: float | None = field(
        default=1200, metadata=option("Seconds that a turn waits for a subagent's own background command.")
    )
    background_command_timeout: float | None = field(
        default=1800, metadata=option("Seconds that a turn waits for a background command without a timeout; 0 never.")
    )
    background_grace: float | None = field(
        default=60, metadata=option("Seconds that a turn waits past a monitor's or a command's own timeout.")
    )
    notification_timeout: float = field(
        default=10, metadata=option("Seconds that a turn waits for the agent to take up finished background work.")
    )
    output_schema: Mapping[str, Any] | None = field(
        default=None, metadata=option("Spares a restart when every turn's `output` is this schema.")
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        # Short flags can be written together, as in -pc.
        shorts = [f"-{letter}" for word in self.extra_args if re.fullmatch(r"-[a-z]{2,3}", word) for letter in word[1:]]
        refuse_flags([*self.extra_args, *shorts], _REFUSED)
        if self.session_id and not re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", self.session_id):
            raise InvalidOption(f"`session_id` is {self.session_id!r}; Claude Code takes only a UUID.")
        for name in (*_WAITS, "notification_timeout"):
            if not (getattr(self, name) or 0) >= 0:
                raise InvalidOption(f"`{name}` is {getattr(self, name)}; give a number of seconds, or None.")
