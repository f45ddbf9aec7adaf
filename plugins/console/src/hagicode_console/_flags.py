"""The flags that the commands for an agent share, and the session options that they stand for."""

import contextlib
import shlex
from collections.abc import Callable
from typing import Any

import attrs
import click

import hagicode
from hagicode import InvalidOption, Provider, UnknownProvider
from hagicode.plugin import load_provider
from hagicode_console._kit import require_kit
from hagicode_console._limit_flags import as_flags, confine_flag, with_limits
from hagicode_console._mcp_config import read_mcp_config
from hagicode_console._settings import describe_settings, parse_settings

_FOR_ANY_CALL = [
    click.option("-C", "--cwd", metavar="DIR", help="The folder that the agent works in."),
    click.option("--timeout", type=float, metavar="SECONDS", help="The limit for the CLI's start, and for each turn."),
    click.option("--executable", metavar="PATH", help="The CLI's name or path."),
    click.option(
        "-o",
        "--option",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="Any option of the provider. PROVIDER --help lists them.",
    ),
]
_FOR_TURNS = [
    click.option("-m", "--model", metavar="MODEL", help="The model, as the CLI names it."),
    click.option("--resume", metavar="ID", help="Continue this conversation."),
    click.option(
        "--permissions",
        type=click.Choice(["ask", "edits", "allow"], case_sensitive=False),
        help="What runs unasked: nothing (the default), edits inside the folder, or everything.",
    ),
    click.option("--arg", "extra_args", multiple=True, metavar="ARG", help="One more argument for the CLI."),
    click.option("--image", "images", multiple=True, metavar="FILE", help="An image to send with the first prompt."),
    click.option("--record", metavar="FILE", help="Write a transcript of the CLI's traffic."),
]

continue_flag = click.option("--continue", "continues", is_flag=True, help="Continue the folder's latest conversation.")
mcp_config_flag = click.option(
    "--mcp-config", "mcp_configs", multiple=True, metavar="FILE", help="Use the MCP servers of this .mcp.json."
)


@attrs.frozen(kw_only=True)
class Flags:
    name: str
    cwd: str | None
    model: str | None = None
    resume: str | None = None
    continues: bool = False
    permissions: str | None = None
    timeout: float | None
    executable: str | None
    extra_args: tuple[str, ...] = ()
    settings: tuple[str, ...] = attrs.field(repr=False)
    images: tuple[str, ...] = ()
    record: str | None = None
    mcp_configs: tuple[str, ...] = ()
    limits: dict[str, Any] = attrs.Factory(dict)

    @property
    def provider(self) -> Provider:
        return load_provider(self.name)[0]

    def options(self) -> dict[str, Any]:
        """Keywords for `hagicode.open_session`."""
        options = parse_settings(self.provider, self.settings)
        for name in ("cwd", "model", "resume", "permissions", "timeout", "executable"):
            if (value := getattr(self, name)) is not None and options.setdefault(name, value) != value:
                raise InvalidOption(f"--{name} and -o {name} disagree. Give one of them.")
        if self.extra_args:
            options["extra_args"] = [*options.get("extra_args", ()), *self.extra_args]
        for path in self.mcp_configs:
            servers, earlier = read_mcp_config(path), options.get("mcp_servers", {})
            if twice := sorted(servers.keys() & earlier.keys()):
                raise InvalidOption(f"{path}: the MCP server {twice[0]!r} is given elsewhere too. Rename one.")
            options["mcp_servers"] = earlier | servers
        if self.timeout is not None:
            options.setdefault("start_timeout", self.timeout)
        options = with_limits(self.provider, options, self.limits)
        if self.continues:
            options["resume"] = self._latest_conversation(options)
        if self.record is not None:
            require_kit("--record")
            from hagicode_testing import Recorder  # noqa: PLC0415

            options["plugins"] = [Recorder(self.record)]
        return options

    def _latest_conversation(self, options: dict[str, Any]) -> str:
        if options.get("resume") or options.get("session_id"):
            raise InvalidOption("--continue chooses the conversation, so leave out --resume and `session_id`.")
        folder = options.get("cwd", ".")
        listing = {name: value for name, value in options.items() if name != "fork"} | {"cwd": folder}
        if not (found := hagicode.sync.sessions(self.name, **listing)):
            raise InvalidOption(f"{self.provider.name} has no conversation in {folder!r}. Leave out --continue.")
        return found[0].id

    def how_to_resume(self, command: str, session_id: str | None, *last_words: str) -> str | None:
        if not session_id or "resume" not in self.provider.capabilities:
            return None
        kept = {"-C": self.cwd, "-m": self.model, "--permissions": self.permissions, "--executable": self.executable}
        words = [word for flag, value in kept.items() if value for word in (flag, value)] + as_flags(self.limits)
        words += [word for path in self.mcp_configs for word in ("--mcp-config", path)]
        # These are not repeated, since they may hold a key.
        also = "  # and the same -o and --arg" if self.settings or self.extra_args else ""
        return shlex.join(["hagicode", command, self.name, "--resume", session_id, *words, *last_words]) + also


class _AgentCommand(click.Command):
    """Its help lists the options of the provider that was named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["hagicode.arguments"] = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if self.name == "run" and not error.possibilities:
                ctx.fail(f"{error.format_message()} A prompt that starts with a dash goes after `--`.")
            raise

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for word in ctx.meta.get("hagicode.arguments", ()):
            with contextlib.suppress(UnknownProvider):
                provider = load_provider(word)[0]
                with formatter.section(f"Options of {provider.name}, for -o"):
                    return formatter.write_dl(describe_settings(provider))


def agent_command(function: Callable[..., None], *, needs_provider: bool = True) -> click.Command:
    """Makes a command that takes the shared flags before its own."""
    return _command(function, [*_FOR_ANY_CALL, *_FOR_TURNS], needs_provider=needs_provider)


def catalog_command(function: Callable[..., None]) -> click.Command:
    """The same for a command that runs no turn. It gets `confine` as well."""
    return _command(function, [*_FOR_ANY_CALL, confine_flag])


def _command(function: Callable[..., None], parameters: list[Any], *, needs_provider: bool = True) -> click.Command:
    name = click.argument("name", metavar="PROVIDER" if needs_provider else "[PROVIDER]", required=needs_provider)
    for parameter in reversed([name, *parameters]):
        function = parameter(function)
    return click.command(cls=_AgentCommand)(function)
