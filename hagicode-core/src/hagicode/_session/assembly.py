"""A provider and the plugins round it, in one plugin manager."""

import contextlib
import sys
from collections.abc import Generator, Iterable, Sequence
from typing import cast

import attrs
import pluggy

from hagicode import _registry
from hagicode._contract.hooks import hookimpl
from hagicode._contract.provider import Command, Provider
from hagicode._errors import InvalidOption
from hagicode._options import Options
from hagicode._process.discovery import find_executable
from hagicode._process.environment import search_environment

_MOST_SHARED = 64

_shared: dict[object, "Assembly"] = {}


class _NameTheExecutable:
    @hookimpl(wrapper=True, trylast=True)
    def build_command(self, options: Options, provider: Provider) -> Generator[None, Command | None, Command | None]:
        command = yield
        if command is None or command.executable:
            return command
        names = [options.executable] if options.executable else provider.executables
        if not names:
            raise InvalidOption(f"{provider.name} has no program of its own; name one with `executable`.")
        found = find_executable(*names, env=search_environment(options.env))
        return attrs.evolve(command, executable=str(found or names[0]))


class Assembly:
    """Registering plugins is a quarter of a session's own cost, so sessions with the same installed ones share this."""

    def __init__(self, name: str, plugins: Sequence[object], key: object) -> None:
        self.provider, self.manager = _registry.load_provider(name, plugins)
        self._describe = self.manager.hook.describe_provider.get_hookimpls()[-1].function
        self.warnings = _registry.add_installed_plugins(self.manager)
        for plugin in (_NameTheExecutable(), *plugins):
            if not _registry.is_provider(plugin) and not self.manager.is_registered(plugin):
                try:
                    _registry.register(self.manager, plugin)
                except pluggy.PluginValidationError as error:
                    raise InvalidOption(f"A plugin in `plugins` is not valid: {' '.join(str(error).split())}") from None
        self._key = None if plugins or self.warnings else key
        self._functions: list[object] = []

    def share(self) -> None:
        """Call once the plugins of the session's options are registered: nothing changes the manager after that."""
        if self._key is not None and not self._functions:
            self._functions = self._present_functions()
            if len(_shared) >= _MOST_SHARED:
                _shared.clear()
            _shared[self._key] = self

    def describe(self) -> Provider:
        """Asked for each session, since a provider may go by its environment."""
        return cast(Provider, self._describe())

    def is_current(self) -> bool:
        """A test may have patched a hook."""
        return self._functions == self._present_functions()

    def _present_functions(self) -> list[object]:
        names = vars(self.manager.hook)
        return [getattr(plugin, name, None) for _, plugin in self.manager.list_name_plugin() for name in names]


def assemble(name: str, plugins: Sequence[object], keywords: Iterable[str]) -> tuple[Provider, Assembly]:
    key = (name, tuple(sys.path), frozenset(keywords).intersection(_registry.option_names()))
    known = None if plugins else _shared.get(key)
    if known is not None and known.is_current():
        with contextlib.suppress(Exception):  # A new assembly reports what is wrong.
            return known.describe(), known
    fresh = Assembly(name, plugins, key)
    return fresh.provider, fresh
