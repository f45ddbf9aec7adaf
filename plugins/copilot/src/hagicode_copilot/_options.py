"""The options that only Copilot has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs
from attrs import field

from hagicode import InvalidOption, Options
from hagicode.plugin import option


@attrs.frozen(kw_only=True)
class CopilotOptions(Options):
    provider = "copilot"

    github_token: str | None = field(
        default=None, repr=False, metadata=option("A GitHub token, in place of every other login.", secret=True)
    )
    auth_source: Literal["login", "token"] | None = field(
        default=None, metadata=option("Use only the stored login, or only a token; by default a token comes first.")
    )
    config_dir: str | Path | None = field(
        default=None, metadata=option("The folder of Copilot's settings and conversations.")
    )
    allowed_paths: Sequence[str | Path] = field(
        default=(), metadata=option("Folders beside cwd that Copilot may read without asking.")
    )
    effort: str | None = field(default=None, metadata=option("Reasoning effort, such as low, medium or high."))
    available_tools: Sequence[str] | None = field(
        default=None, metadata=option("The only tools that the model gets; an empty list means none.")
    )
    excluded_tools: Sequence[str] = field(default=(), metadata=option("Tools that the model does not get."))
    base_url: str | None = field(default=None, metadata=option("Your own model's endpoint, in place of GitHub's."))
    api_key: str | None = field(default=None, repr=False, metadata=option("The key for that endpoint.", secret=True))
    provider_type: Literal["openai", "azure", "anthropic"] | None = field(
        default=None, metadata=option("The kind of that endpoint; openai by default.")
    )
    wire_api: Literal["completions", "responses"] | None = field(
        default=None, metadata=option("Which OpenAI API that endpoint speaks; completions by default.")
    )
    background_timeout: float = field(
        default=600, metadata=option("Seconds that a turn waits for background work after the agent's answer.")
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if not self.background_timeout > 0:
            raise InvalidOption(
                f"`background_timeout` is {self.background_timeout}; give a positive number of seconds."
            )
        for name in ("github_token", "api_key"):
            if (key := getattr(self, name)) is not None and not key.strip():
                raise InvalidOption(f"`{name}` is empty. Give one, or leave the option out.")
        if self.github_token and self.auth_source == "login":
            raise InvalidOption('Give `github_token` or `auth_source="login"`, not both.')
