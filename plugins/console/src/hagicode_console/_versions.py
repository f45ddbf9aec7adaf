"""Which version of a CLI is on this machine."""

import json
import os
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from hagicode.plugin import Install
from hagicode.process import install_folder, resolve_environment


def pinned_package(install: Install) -> tuple[str, str]:
    """The name and version in the first specifier, such as `@scope/cli@1.2` or `cli[extra]==1.2`."""
    if install.source == "npm":
        name, _, version = install.packages[0][1:].partition("@")
        return install.packages[0][0] + name, version
    name, _, version = install.packages[0].partition("==")
    return name.partition("[")[0], version


def npm_manifest(executable: Path, package: str) -> dict[str, Any]:
    """The package.json of `package`, if that is where `executable` comes from."""
    for folder in executable.resolve().parents:
        if folder.name == "node_modules" and (manifest := folder / package / "package.json").is_file():
            try:
                return dict(json.loads(manifest.read_bytes()))
            except (OSError, ValueError, TypeError):
                break
    return {}


def _pypi_version(executable: Path, package: str) -> str | None:
    for folder in executable.resolve().parents:
        if (folder / "pyvenv.cfg").is_file():
            sites = [str(site) for site in folder.glob("[lL]ib/*/site-packages")]
            return next((found.version for found in metadata.distributions(name=package, path=sites)), None)
    return None


def packaged_version(executable: Path, install: Install | None) -> str | None:
    """The version, where its package tells. That takes no time, while some CLIs take seconds to answer."""
    if install is None or install.source == "manual":
        return None
    package, pinned = pinned_package(install)
    if install.source == "npm":
        found = npm_manifest(executable, package).get("version")
    else:
        found = _pypi_version(executable, package)
    if found == pinned:
        return install.version
    # A package may be numbered differently from the CLI inside it.
    return found if isinstance(found, str) and pinned == install.version else None


def search_path(executable: Path) -> str:
    """The PATH under which a session would start `executable`: it is often a script for the node beside it."""
    usual, beside = resolve_environment().get("PATH", os.defpath), str(executable.parent)
    return os.pathsep.join([beside, usual] if executable.parent == install_folder() / "bin" else [usual, beside])


def same_version(one: str, other: str) -> bool:
    """PyPI spells as `1.0rc2` what a CLI may print as `1.0-rc.2`."""
    return re.findall(r"\d+|[a-z]+", one.lower()) == re.findall(r"\d+|[a-z]+", other.lower())
