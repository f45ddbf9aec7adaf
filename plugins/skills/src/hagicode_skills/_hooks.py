"""The client's contract, and the hook that finds one."""

import logging
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from importlib import metadata
from typing import Protocol

import pluggy

from hagicode import UsageError
from hagicode_skills._settings import Settings
from hagicode_skills._values import Audit, Bundle, Index, Repository, SearchHit, Tree

log = logging.getLogger("hagicode.skills")


class Client(Protocol):
    """Everything that needs the network."""

    async def search(self, query: str, *, limit: int = 20, owner: str | None = None) -> list[SearchHit]:
        """The most installed first."""

    async def discover(self, site: str) -> Index:
        """The skills that a site publishes."""

    async def audit(self, source: str, skills: Iterable[str]) -> list[Audit]:
        """The auditors' verdicts. A skill that nobody has audited has none."""

    async def track(self, event: str, fields: Mapping[str, str]) -> bool:
        """Sends a telemetry event if the settings ask for that, and says whether it arrived. Never raises."""

    async def repository(self, source: str) -> Repository:
        """A GitHub repository's metadata."""

    async def tree(self, source: str) -> Tree:
        """Every entry of a GitHub repository, or of the folder that `source` names."""

    async def download(self, source: str, skill: str) -> Bundle:
        """A skill's files, verified against the source's digest."""


@pluggy.HookspecMarker("hagicode")(firstresult=True)
def open_skills_client(settings: Settings) -> AbstractAsyncContextManager[Client] | None:
    """The client to use, or `None` to leave it to the next plugin. The built-in one comes last."""


def open_client(settings: Settings | None = None) -> AbstractAsyncContextManager[Client]:
    """The client that the plugins in the entry point group `hagicode.skills` give."""
    manager = pluggy.PluginManager("hagicode")
    manager.add_hookspecs(sys.modules[__name__])
    for point in sorted(metadata.entry_points(group="hagicode.skills"), key=lambda point: point.name, reverse=True):
        name = f"{point.name} ({point.value})"
        try:
            manager.register(point.load(), name)
            manager.check_pending()
        except Exception as error:
            manager.unregister(name=name)
            log.warning("The skills plugin %s does not load: %s: %s", name, type(error).__name__, error)
    client: AbstractAsyncContextManager[Client] | None = manager.hook.open_skills_client(
        settings=settings or Settings()
    )
    if client is None:
        raise UsageError("No plugin gives a skills client. Reinstall hagicode-skills.")
    return client
