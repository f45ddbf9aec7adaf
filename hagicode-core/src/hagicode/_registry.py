"""Entry points, loaded by name when first needed."""

import logging
from collections.abc import Iterable, Sequence

import pluggy

from hagicode._contract import hooks
from hagicode._contract.provider import Provider
from hagicode._contract.seams import PluginOption
from hagicode._entry_points import EntryPoint, entry_points
from hagicode._errors import UnknownProvider, Unsupported
from hagicode._process.shortage import shortage_in

log = logging.getLogger("hagicode")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    import difflib  # noqa: PLC0415

    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def register(manager: pluggy.PluginManager, plugin: object) -> None:
    """Raises for a misspelt hook or a wrong argument, which pluggy alone would let pass."""
    try:
        manager.register(plugin, name=f"{getattr(plugin, '__name__', type(plugin).__name__)}@{id(plugin):x}")
        manager.check_pending()
    except Exception:
        if manager.is_registered(plugin):
            manager.unregister(plugin)
        raise


def new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("hagicode")
    manager.add_hookspecs(hooks)
    return manager


def is_provider(plugin: object) -> bool:
    return hasattr(plugin, "describe_provider")


def load_provider(name: str, plugins: Sequence[object] = ()) -> tuple[Provider, pluggy.PluginManager]:
    """A provider by name or alias, and a new plugin manager that holds it alone. `plugins` are searched first."""
    wanted = name.strip().lower()
    for plugin in filter(is_provider, plugins):
        provider, manager = _described(plugin)
        if wanted in (provider.name, *provider.aliases):
            return provider, manager
    points = entry_points("hagicode.providers")
    if wanted not in points:
        installed = ", ".join(sorted(points)) or "none"
        remedy = did_you_mean(wanted, points) or f" Install its plugin, or use one of: {installed}."
        raise UnknownProvider(f"There is no provider {name!r}.{remedy}")
    try:
        return _described(points[wanted].load())
    except Exception as error:
        raise UnknownProvider(f"{_broken(points[wanted], error)} Upgrade or remove it.") from error


def _described(plugin: object) -> tuple[Provider, pluggy.PluginManager]:
    manager = new_manager()
    register(manager, plugin)
    provider = manager.hook.describe_provider()
    if not isinstance(provider, Provider):
        raise TypeError("describe_provider must be a hookimpl that returns a Provider")
    return provider, manager


def _broken(point: EntryPoint, error: Exception) -> str:
    reason = " ".join(str(error).split())
    return f"The plugin {point.name} ({point.value}) does not load: {type(error).__name__}: {reason}."


def add_installed_plugins(manager: pluggy.PluginManager) -> list[str]:
    """Registers the cross-cutting plugins, and says which are broken."""
    problems = []
    for _, point in sorted(entry_points("hagicode.plugins").items()):
        try:
            register(manager, point.load())
        except Exception as error:
            if shortage := shortage_in(error, f"The plugin {point.name} cannot be loaded"):
                raise shortage from None  # It may be one that guards the session.
            problems.append(_broken(point, error))
            log.warning("%s", problems[-1])
    return problems


def option_names() -> list[str]:
    """The keywords of the plugins that load only when their option is set."""
    return sorted(entry_points("hagicode.options"))


def add_option_plugins(manager: pluggy.PluginManager, names: Iterable[str]) -> dict[str, PluginOption]:
    """Registers the installed plugins behind those options, and gives the options of all registered plugins."""
    described = _described_options(manager)
    for name in names:
        if name not in described and (point := entry_points("hagicode.options").get(name)):
            try:
                register(manager, point.load())
                described = _described_options(manager)
            except Exception as error:  # Going on without it would ignore the option.
                raise Unsupported(f"{_broken(point, error)} Upgrade it, or leave out `{name}`.") from error
    return described


def _described_options(manager: pluggy.PluginManager) -> dict[str, PluginOption]:
    return {option.name: option for options in reversed(manager.hook.describe_options()) for option in options}


def plugin_options() -> list[PluginOption]:
    """The options that installed plugins add. This imports those plugins, and leaves out any that does not load."""
    add_installed_plugins(manager := new_manager())
    for name in option_names():
        try:
            add_option_plugins(manager, [name])
        except Unsupported as error:
            log.warning("%s", error)
    return list(_described_options(manager).values())


def providers() -> list[Provider]:
    """Every installed provider, by name. One whose plugin does not load has only its `name` and an `error`."""
    names: dict[str, list[str]] = {}
    for name, point in sorted(entry_points("hagicode.providers").items()):
        names.setdefault(point.value, []).append(name)
    found = []
    for target, (first, *others) in names.items():
        try:
            found.append(load_provider(first)[0])
        except UnknownProvider as error:
            main = next((name for name in others if target.startswith(f"hagicode_{name.replace('-', '_')}")), first)
            found.append(Provider(name=main, error=str(error)))
    return sorted(found, key=lambda provider: provider.name)
