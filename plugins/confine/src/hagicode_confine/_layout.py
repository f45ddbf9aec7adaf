"""Turns a `Confinement` into the places and variables of one sandbox. It reads links, and changes nothing."""

import fnmatch
import os
import re
from collections.abc import Mapping, Sequence

import attrs

from hagicode import InvalidOption
from hagicode_confine._options import Confinement, PathName
from hagicode_confine._paths import is_within, is_within_any, trace
from hagicode_confine._store import home_of, key_of, store_of

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

_HARMLESS = """PATH LANG LANGUAGE LC_* TZ TERM COLORTERM NO_COLOR USER LOGNAME SHELL VIRTUAL_ENV CONDA_PREFIX JAVA_HOME
    GOROOT RUSTUP_HOME RUSTUP_TOOLCHAIN PYENV_VERSION"""


@attrs.frozen(kw_only=True)
class Layout(Confinement):
    """A `Confinement` whose `home` is settled. `user_home` is the one that the process would have had."""

    user_home: str
    store: str
    takes_login: bool = False

    @property
    def private_home(self) -> str:
        return str(self.home)


def lay_out(wanted: Confinement, workspace: str, owner: str, env: Mapping[str, str]) -> Layout:
    """`owner` tells a workspace's homes apart. `env` is what the process would have had."""
    env = env if "HOME" in env else os.environ
    store = store_of(env)
    home = os.path.join(store, "homes", key_of(workspace), owner)
    if wanted.home is not None:
        home = resolved(wanted.home, workspace, [workspace])
    if home == workspace:
        raise InvalidOption("`confine`: the private home and the workspace must be different folders.")
    given = {name: getattr(wanted, name) for name in ("read", "write", "hosts", "env")}
    layout = Layout(**given, home=home, user_home=home_of(env), store=store)
    _require_apart("The workspace", workspace, layout)
    if wanted.home is not None and (home != layout.user_home or home == home_of(os.environ)):
        _require_apart("`home`", home, layout)
    return layout


def granted_paths(layout: Layout, workspace: str) -> tuple[list[str], list[str]]:
    """Where `read` and `write` lead."""
    writable = [workspace, layout.private_home]
    writable += [resolved(path, workspace, writable) for path in layout.write]
    read, write = ([resolved(path, workspace, writable) for path in paths] for paths in (layout.read, layout.write))
    for path in (*read, *write):
        if not os.path.exists(path):
            raise InvalidOption(
                f"`confine`: {path!r}, in `read` or `write`, does not exist. Create it, or leave it out."
            )
    for path in write:
        _require_apart("A path in `write`", path, layout)
    return read, write


def absolute(path: PathName, workspace: str) -> str:
    return os.path.join(workspace, os.path.expanduser(path))


def resolved(path: PathName, workspace: str, writable: Sequence[str]) -> str:
    end, links = trace(absolute(path, workspace))
    for link in links:
        if any(is_within(link, folder) and not is_within(end, folder) for folder in writable):
            raise InvalidOption(
                f"`confine`: {os.fspath(path)!r} leads through the link {link!r}, which the agent or the checkout "
                "may have made. If you mean where it leads, give that path."
            )
    return end


def _require_apart(what: str, folder: str, layout: Layout) -> None:
    stores = (layout.store, store_of(os.environ))
    for kept in (layout.user_home, home_of(os.environ), *stores):
        if is_within(kept, folder):
            raise InvalidOption(
                f"{what} is or holds {kept}, which `confine` must keep out of reach. Use a folder that does not."
            )
    if is_within_any(folder, stores):
        raise InvalidOption(f"{what} lies in the folder of the private homes. Use one outside it.")


def inner_environment(layout: Layout, inherited: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Of what is inherited, only the harmless and the named."""
    is_harmless = _matcher([*_HARMLESS.split(), *CERTIFICATE_VARIABLES])
    env = {name: value for name, value in inherited.items() if is_harmless.match(name)}
    if os.path.isdir(rustup := os.path.join(layout.user_home, ".rustup")):
        env.setdefault("RUSTUP_HOME", rustup)
    if layout.env:
        is_named = _matcher(layout.env)
        env |= {name: value for name, value in os.environ.items() if is_named.match(name)}
    return {"PATH": os.defpath, **env, **given, "HOME": layout.private_home}


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))
