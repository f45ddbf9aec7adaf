"""Makes Python import a checkout's code wherever an editable install names the user's own.

This file is copied beside the checkout as `sitecustomize.py`, so any Python from 3.6 on runs it. Putting the sources
on PYTHONPATH would not do: a module that the agent deleted would still be found in the user's checkout.
"""

import os
import sys
from importlib import machinery

_HERE = os.path.dirname(os.path.abspath(__file__))


class Redirect:
    """`places` lists the checkout with how other tasks' folders start, the user's roots, and their untracked paths."""

    def __init__(self, places: str) -> None:
        with open(places, "rb") as file:
            own, self.roots, untracked = (os.fsdecode(part).split("\0") for part in file.read().split(b"\0\0"))
        self.checkout, self.siblings = own
        self.untracked = tuple(name + os.sep for name in untracked)

    def moved(self, path: str) -> str:
        real = os.path.realpath(path) + os.sep
        checkout, siblings, roots = self.checkout, self.siblings, self.roots
        if real.startswith(siblings):  # Another task's `pip install -e .` went to the shared environment.
            scratch = siblings + real[len(siblings) :].partition(os.sep)[0]
            roots = [os.path.join(scratch, os.path.basename(checkout))]
        for root in roots:
            if root != checkout and real.startswith(root + os.sep):
                inner = real[len(root) + 1 :]
                own = os.path.normpath(os.path.join(checkout, inner))
                is_installed = "site-packages" in inner.split(os.sep) or _is_of_python(real, root)
                is_foreign = inner.startswith(self.untracked) and not os.path.exists(own)
                return path if is_installed or is_foreign else own
        return path

    def find_spec(self, name: str, path: "list[str] | None" = None, target: None = None) -> object:
        """For installs that use a finder or symbolic links, and for paths that are added later."""
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:  # type: ignore[arg-type]
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return self._moved_spec(spec)
        return None

    def _moved_spec(self, spec: machinery.ModuleSpec) -> "machinery.ModuleSpec | None":
        if not (spec.has_location and spec.origin):
            folders = list(spec.submodule_search_locations or ())
            if folders != [self.moved(folder) for folder in folders]:
                spec.submodule_search_locations = [self.moved(folder) for folder in folders]
            return spec
        own = self.moved(spec.origin)
        if own == spec.origin:
            return spec
        if not os.path.exists(own):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        from importlib.util import spec_from_file_location  # noqa: PLC0415 - it slows every start.

        return spec_from_file_location(spec.name, own)


def _is_of_python(real: str, root: str) -> bool:
    """An interpreter may be installed inside the repository, as by Conda or Pixi."""
    prefix = os.path.realpath(sys.base_prefix) + os.sep
    return real.startswith(prefix) and prefix.startswith(root + os.sep)


def _start() -> None:
    redirect = Redirect(os.path.join(_HERE, "places"))
    sys.path[:] = [redirect.moved(entry) for entry in sys.path if entry != _HERE]
    sys.meta_path.insert(0, redirect)  # type: ignore[arg-type]
    # This module hides the `sitecustomize` that the interpreter may have of its own.
    if machinery.PathFinder.find_spec("sitecustomize") is not None:
        ours = sys.modules.pop("sitecustomize")
        try:
            __import__("sitecustomize")
        finally:
            sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    _start()
