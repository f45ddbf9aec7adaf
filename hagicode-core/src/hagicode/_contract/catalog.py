"""The part of a provider that knows its CLI's saved conversations and its models."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from hagicode._contract.driver import Driver, OptionsT
from hagicode._events import Event
from hagicode._listings import ModelInfo, SessionInfo
from hagicode._process.environment import resolve_environment

if TYPE_CHECKING:
    from hagicode._process.command import CommandResult
    from hagicode._process.store import Store

_DriverT = TypeVar("_DriverT", bound=Driver[Any, Any])


class Cli(Protocol):
    """A catalog's way to its CLI. Each process starts as a session's would, and ends with the catalog's call."""

    async def connect(self, driver: type[_DriverT], **changes: Any) -> _DriverT:
        """Starts the CLI with these options changed, and gives `driver` once its `open` has returned."""

    async def run(self, args: Callable[[Path], list[str]], **changes: Any) -> "CommandResult":
        """Runs the CLI to its end with other arguments. `args` gets the scratch folder, and may put files there."""


class Catalog(Generic[OptionsT]):
    """Lives for one call. Write the methods for the provider's capabilities; the core bounds each.

    For an unknown id, raise `Failure("session_not_found", ...)`.
    """

    def __init__(self, cli: Cli, options: OptionsT) -> None:
        self.cli, self.options = cli, options
        self.env = resolve_environment(options.env, inherit=options.inherit_env)
        self.home = Path(self.env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())

    def store(self, root: str | Path) -> "Store":
        """The files below `root`, a path from the CLI's home. In another home than the host's, no link leads out."""
        from hagicode._process.store import Store  # noqa: PLC0415

        folder = self.home / root
        return Store(folder, self.home if self.home != Path.home() and folder.is_relative_to(self.home) else None)

    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        """Those of `folder`, or all, in any order. The core drops those of other folders, and repeats."""
        raise NotImplementedError

    async def history(self, id: str) -> Iterable[Event]:
        """Calls no model, and changes nothing."""
        raise NotImplementedError

    async def models(self) -> Iterable[ModelInfo]:
        raise NotImplementedError

    async def export(self, id: str) -> Mapping[str, bytes]:
        """Text files, by plain relative names, that hold the model's whole context and no login."""
        raise NotImplementedError

    async def restore(self, files: Mapping[str, bytes]) -> str:
        """Makes what `export` gave a new conversation of `options.workdir`, and gives its id.

        The files may come from anywhere. Raise `ValueError`, before writing, for what does not fit.
        """
        raise NotImplementedError

    async def fork(self, id: str) -> str:
        """Copies a conversation, for `options.workdir`, and gives the copy's id."""
        return await self.restore(await self.export(id))
