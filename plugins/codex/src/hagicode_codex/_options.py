"""The options that only Codex has."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
from attrs import field

from hagicode import InvalidOption, Options
from hagicode.plugin import option


@attrs.frozen(kw_only=True)
class CodexOptions(Options):
    provider = "codex"

    sandbox: Literal["read-only", "workspace-write", "danger-full-access"] | None = field(
        default=None, metadata=option("Codex's sandbox for commands; by default it follows from `permissions`.")
    )
    approval_policy: Literal["untrusted", "on-request", "never"] | None = field(
        default=None, metadata=option("When Codex asks: before it acts, to leave the sandbox, or never.")
    )
    extra_directories: Sequence[str | Path] = field(
        default=(), metadata=option("Folders beside cwd that the workspace-write sandbox may write to.")
    )
    effort: str | None = field(default=None, metadata=option("Reasoning effort, such as low, medium or high."))
    api_key: str | None = field(
        default=None, repr=False, metadata=option("An API key, in place of Codex's login.", secret=True)
    )
    base_url: str | None = field(default=None, metadata=option("An endpoint that speaks the OpenAI Responses API."))
    subagent_timeout: float = field(
        default=600, metadata=option("Seconds that a turn waits for subagents after the agent's answer.")
    )
    config: Mapping[str, Any] = field(
        factory=dict, repr=False, metadata=option("Settings of config.toml for this session, by dotted key.")
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if not self.subagent_timeout > 0:
            raise InvalidOption(f"`subagent_timeout` is {self.subagent_timeout}; give a positive number of seconds.")
        if self.base_url is not None and not self.base_url.lower().startswith(("http://", "https://")):
            raise InvalidOption("`base_url` must start with http:// or https://.")
        if self.api_key is not None and not self.api_key.strip():
            raise InvalidOption("`api_key` is empty. Give a key, or leave it out to use Codex's login.")
        try:
            json.dumps(self.config, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InvalidOption(f"`config` takes only JSON values: {error}.") from None


@attrs.frozen(kw_only=True)
class ConfinedOptions(CodexOptions):
    """Those of a Codex that runs inside another sandbox, where its own cannot start."""
