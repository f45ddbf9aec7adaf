from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs
from attrs import field

from hagicode import InvalidOption, Options
from hagicode.plugin import Command, option, refuse_flags

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]

_REFUSED = {
    **dict.fromkeys(("--mode", "--print", "-p"), "the provider needs RPC mode"),
    **dict.fromkeys(("--continue", "-c", "--resume", "-r", "--session"), "use `resume`"),
    "--session-id": "use `session_id`",
    "--api-key": "other users could read it; set the provider's variable in `env`",
}


@attrs.frozen(kw_only=True)
class RpcOptions(Options):
    """The options that Pi and its forks have in common."""

    model_provider: str | None = field(default=None, metadata=option("Who serves `model`, as the CLI names them."))
    thinking: ThinkingLevel | None = field(default=None, metadata=option("How hard the model thinks."))
    scoped_models: Sequence[str] = field(default=(), metadata=option("Patterns of the models to cycle through."))
    base_prompt: str | None = field(default=None, metadata=option("Takes the place of the CLI's own system prompt."))
    available_tools: Sequence[str] | None = field(
        default=None, metadata=option("The only built-in tools that the agent has; an empty list means none.")
    )
    session_dir: str | Path | None = field(default=None, metadata=option("The folder for session files."))
    no_session: bool = field(default=False, metadata=option("Keep the conversation in memory only."))
    agent_dir: str | Path | None = field(
        default=None, metadata=option("The folder with the user's settings, models and keys.")
    )
    extension_paths: Sequence[str | Path] = field(default=(), metadata=option("More of the CLI's own extensions."))

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        refuse_flags(self.extra_args, _REFUSED)
        if self.model_provider is not None and self.model is None:
            raise InvalidOption(f"`model_provider` is {self.model_provider!r}, but there is no `model`. Give both.")
        if self.model_provider is not None:
            self._check_names("model_provider", [self.model_provider])
        self._check_names("scoped_models", self.scoped_models)
        self._check_names("available_tools", self.available_tools or ())
        if self.no_session and self.session_dir is not None:
            raise InvalidOption("`no_session` saves nothing, so leave out `session_dir`.")

    @staticmethod
    def _check_names(option_name: str, names: Sequence[str]) -> None:
        for name in names:
            if not name.strip() or name[0] in "+-" or "," in name:
                raise InvalidOption(f"`{option_name}` holds {name!r}; give one name, without a comma or a sign.")

    def _absolute(self, path: str | Path | None) -> str | None:
        return None if path is None else str(self.workdir / Path(path).expanduser())

    def model_at_endpoint(self) -> str:
        """`model`, for a session with an endpoint. It refuses the options that would choose another."""
        for name in ("model_provider", "scoped_models"):
            if getattr(self, name):
                raise InvalidOption(f"`endpoint` takes the place of `{name}`; give only one of them.")
        flags = ("--provider", "--model", "--models")
        refuse_flags(self.extra_args, dict.fromkeys(flags, "with `endpoint`, only `model` chooses the model"))
        if self.model is None:
            raise InvalidOption(
                f"{self.provider} has no default model at an `endpoint`. Give `model`, as the endpoint names it."
            )
        return self.model

    def shared_command(self, scratch: Path) -> Command:
        """The arguments, variables and files for what every fork spells alike."""
        # By file: as an argument, a prompt could be too long, or be taken for a path.
        prompts = {"system-prompt": self.base_prompt, "append-system-prompt": self.system_prompt}
        files = {f"{name}.md": text for name, text in prompts.items() if text is not None}
        values = {
            "--provider": self.model_provider,
            "--model": self.model,
            "--thinking": self.thinking,
            "--models": ",".join(self.scoped_models),
            "--session-dir": self._absolute(self.session_dir),
            **{f"--{name.removesuffix('.md')}": str(scratch / name) for name in files},
        }
        args = [word for flag, value in values.items() if value for word in (flag, value)]
        for path in self.extension_paths:
            args += ["--extension", str(self._absolute(path))]
        if self.no_session:
            args.append("--no-session")
        env = {} if self.agent_dir is None else {"PI_CODING_AGENT_DIR": self._absolute(self.agent_dir)}
        return Command(args, env, files)
