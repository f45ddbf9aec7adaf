"""How a plugin describes its provider."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, get_args

import attrs
from attrs import field

from hagicode._contract.access import Footprint, Routing
from hagicode._contract.catalog import Catalog
from hagicode._contract.driver import Driver
from hagicode._events import Question
from hagicode._options import Options
from hagicode._value import Value

Capability = Literal[
    "model",
    "system_prompt",
    "resume",
    "session_id",
    "permissions",
    "rewrite_input",
    "questions",
    "trust_project",
    "mcp_servers",
    "mcp_timeout",
    "tools",
    "native_tools",
    "native_output",
    "images",
    "interpret",
    "steer",
    "thoughts",
    "usage",
    "live_usage",
    "live_cost",
    "stop_reason",
    "sessions",
    "history",
    "fork",
    "models",
    "export",
]
Action = Literal["run", "edit", "read", "fetch", "mcp"]


@attrs.frozen(eq=False, repr=False)
class Command(Value):
    """How to start a CLI.

    `env` is applied over the caller's, and `files` are written, by relative name, into the scratch folder.
    A provider leaves `executable` out; the core fills it in before any wrapper sees the command.
    `ports` are the loopback ports on which the CLI will listen for its driver.
    """

    args: Sequence[str] = ()
    env: Mapping[str, str | None] = field(factory=dict, repr=False)
    files: Mapping[str, str | bytes] = field(factory=dict, repr=False)
    executable: str | None = field(default=None, kw_only=True)
    ports: Sequence[int] = field(default=(), kw_only=True, eq=False)


@attrs.frozen(eq=False, repr=False)
class Install(Value):
    """Where the tested version of a CLI comes from.

    `packages` are pinned specifiers for npm or pip; for `manual`, they are the words to show. `command` is the
    program's name inside the package, if not the provider's first executable. `needs` are programs that it runs.
    """

    source: Literal["npm", "pypi", "manual"]
    packages: Sequence[str]
    version: str | None = None
    command: str | None = field(default=None, kw_only=True)
    needs: Sequence[Literal["bun", "bwrap"]] = field(default=(), kw_only=True)

    @property
    def hint(self) -> str:
        if self.source == "manual":
            return " ".join(self.packages)
        if self.source == "npm":
            return shlex.join(["npm", "install", "-g", *self.packages])
        companions = [word for package in self.packages[1:] for word in ("--with", package)]
        return shlex.join(["uv", "tool", "install", self.packages[0], *companions])


ToolUse = tuple[str, dict[str, Any]]
"""A tool's name and input, as the model would send them."""


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Offline(Value):
    """How a CLI is pointed at a scripted model, and how that model calls the CLI's tools.

    `files` are relative to a throwaway home. `options` are passed to the session.
    """

    env: Mapping[str, str] = field(factory=dict)
    files: Mapping[str, str] = field(factory=dict)
    options: Mapping[str, Any] = field(factory=dict)
    other_model: str = "other"
    shell: Callable[[str], ToolUse] | None = None
    write: Callable[[str, str], ToolUse] | None = None
    ask: Callable[[Question], ToolUse] | None = None
    mcp: Callable[[str, str, dict[str, Any]], ToolUse] | None = None
    subagent: Callable[[str], ToolUse] | None = None
    read: Callable[[str], ToolUse] | None = None
    edit: Callable[[str, str, str], ToolUse] | None = None
    fetch: Callable[[str], ToolUse] | None = None


def _capabilities(names: Sequence[Capability] | set[Capability] | frozenset[Capability]) -> frozenset[Capability]:
    if unknown := set(names) - set(get_args(Capability)):
        raise ValueError(f"unknown capabilities {sorted(unknown)}; the known ones are {get_args(Capability)}")
    return frozenset(names)


def _plain_state(options: Options) -> SimpleNamespace:
    return SimpleNamespace(options=options)


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Provider(Value):
    """A provider's description. docs/plugins.md explains each field."""

    name: str
    title: str = ""
    aliases: Sequence[str] = ()
    executables: Sequence[str] = ()
    options: type[Options] = Options
    capabilities: frozenset[Capability] = field(default=frozenset(), converter=_capabilities)
    limits: Mapping[str, str] = field(factory=dict)
    caveat: str | None = None
    install: Install | None = None
    older_installs: Mapping[str, Install] = field(factory=dict)
    version_args: Sequence[str] = ("--version",)
    settings_paths: Sequence[str] = ()
    project_code: Mapping[str, str] = field(factory=dict)
    unasked: Mapping[Action | Literal["other"], str] | None = None
    never_asks: Sequence[Action] = ()
    idle_seconds: float = 600
    framing: Literal["lines", "content-length", "text"] = "lines"
    maps_stderr: bool = False
    driver: type[Driver[Any, Any]] | None = None
    state: Callable[[Any], Any] = _plain_state
    catalog: type[Catalog[Any]] | None = None
    routing: Routing | None = None
    footprint: Footprint = field(factory=Footprint)
    offline: Callable[[str, Path], Offline] | None = None
    upgrade_recording: Callable[[list[dict[str, Any]]], list[dict[str, Any]]] | None = None
    error: str | None = None
