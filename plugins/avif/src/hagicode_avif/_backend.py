"""The contract of a backend, and the hook through which one is found."""

import logging
from importlib import metadata
from typing import Protocol

import attrs
import pluggy

from hagicode_avif._errors import BackendUnavailable
from hagicode_avif._formats import Format
from hagicode_avif._options import Options

log = logging.getLogger("hagicode.avif")


@attrs.frozen(kw_only=True)
class Encoded:
    """A whole AVIF file, and what it holds."""

    data: bytes = attrs.field(repr=False)
    width: int
    height: int
    has_alpha: bool


class Backend(Protocol):
    """Decodes and encodes, from several threads at once. Limits, files and format detection are the converter's."""

    @property
    def name(self) -> str: ...

    def measure(self, data: bytes, format: Format) -> tuple[int, int]:
        """The upright width and height, from the header alone. Raises `CorruptImage`."""

    def encode(self, data: bytes, format: Format, options: Options) -> Encoded:
        """The first frame, upright and in sRGB. Raises `CorruptImage`, `DimensionsTooLarge` or `EncodeFailed`."""


class _Hooks:
    @pluggy.HookspecMarker("hagicode")(firstresult=True)
    def avif_backend(self) -> Backend | None:
        """The backend to use, or `None` to leave the choice to other plugins. The built-in one is asked last."""


def load_backend(name: str | None) -> Backend:
    """Asks the plugins in the entry point group `hagicode.avif`, or only the one called `name`."""
    manager = pluggy.PluginManager("hagicode")
    manager.add_hookspecs(_Hooks)
    points = metadata.entry_points(group="hagicode.avif")
    problems: list[str] = []

    def report(plugin: str, error: Exception) -> None:
        problems.append(f"The AVIF plugin {plugin} does not load: {type(error).__name__}: {error}.")

    for point in sorted(points, key=lambda point: point.name, reverse=True):  # pluggy calls the last one first.
        if name in (None, point.name):
            try:
                plugin = point.load()
                manager.register(plugin, point.name)
                if not manager.get_hookcallers(plugin):
                    raise TypeError("it implements no hook")
                manager.check_pending()
            except Exception as error:
                manager.set_blocked(point.name)
                report(point.name, error)

    # One at a time, so that a plugin whose native library is missing does not take the others with it.
    for implementation in reversed(manager.hook.avif_backend.get_hookimpls()):
        others = manager.get_plugins() - {implementation.plugin}
        try:
            backend: Backend | None = manager.subset_hook_caller("avif_backend", others)()
        except Exception as error:
            report(implementation.plugin_name, error)
            continue
        if backend is not None:
            for problem in problems:
                log.warning("%s Using %s instead.", problem, backend.name)
            return backend
    cause = " ".join(problems) or (f"There is no AVIF backend {name!r}." if name else "There is no AVIF backend.")
    raise BackendUnavailable(f"{cause} Reinstall it, or use another. Installed: {', '.join(sorted(points.names))}.")
