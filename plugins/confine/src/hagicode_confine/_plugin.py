"""The hooks behind `confine=`."""

import functools
import os
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

import attrs

from hagicode import Options, Provider, Unsupported
from hagicode.plugin import Launcher, PluginOption, Preparer, RunningTurn, TurnControl, hookimpl
from hagicode.process import find_executable, install_folder, resolve_environment
from hagicode_confine._command import require_linux
from hagicode_confine._layout import Layout, inner_environment, lay_out
from hagicode_confine._options import Confinement, confinement_of

_HELP = "Run the CLI in a sandbox: true, or what it may also `read` and `write`, its `hosts`, `env` and `home`."


@hookimpl
def describe_options() -> list[PluginOption]:
    return [PluginOption("confine", bool | Mapping[str, Any] | Confinement, _HELP, adjust=_adjust)]


def _adjust(provider: Provider, options: Options) -> Options:
    """The home and the environment are set in the options, so that the provider's own code sees them too."""
    wanted = confinement_of(options.plugin_options["confine"])
    if wanted is None or isinstance(wanted, Layout):
        return options
    require_linux()
    if options.keep_detached:
        raise Unsupported("`keep_detached` does not go with `confine`: everything in a sandbox ends with it.")
    footprint, has_endpoint = provider.footprint, "endpoint" in options.plugin_options
    inherited = resolve_environment(dict.fromkeys(options.env), inherit=options.inherit_env)
    given = resolve_environment(options.env, inherit=False)
    # An agent can copy its login anywhere in its home, so a session without one gets another.
    owner = f"{provider.name}-{'endpoint' if has_endpoint else 'login'}"
    layout = lay_out(wanted, str(options.workdir), owner, inherited | given)
    if not has_endpoint:
        given |= {name: inherited[name] for name in footprint.login_env if name in inherited}
        takes_login = layout.private_home != layout.user_home
        layout = attrs.evolve(layout, hosts=(*layout.hosts, *footprint.hosts), takes_login=takes_login)
    env = inner_environment(layout, inherited, given)
    env["PATH"] = _path_with_the_cli(provider, options, env["PATH"])
    unset = {name: None for name, value in options.env.items() if value is None and name not in ("HOME", "PATH")}
    options = attrs.evolve(
        options, env=env | unset, inherit_env=False, plugin_options={**options.plugin_options, "confine": layout}
    )
    return footprint.adjust(options) if footprint.adjust else options


def _path_with_the_cli(provider: Provider, options: Options, path: str) -> str:
    """It may have been found in the real home, where nobody will look any more."""
    search = resolve_environment(options.env)
    found = find_executable(*([options.executable] if options.executable else provider.executables), env=search)
    if found is None:
        return path
    folder, folders = str(found.parent), path.split(os.pathsep)
    if found.parent == install_folder(search) / "bin":  # The node there is the tested one.
        return os.pathsep.join(dict.fromkeys([folder, *folders]))
    if os.path.dirname(options.executable or "") or folder in folders:
        return path
    is_shadowed = any(os.path.exists(os.path.join(other, found.name)) for other in folders)
    return os.pathsep.join([folder, *folders] if is_shadowed else [*folders, folder])


def _layout(options: Options) -> Layout | None:
    value = options.plugin_options.get("confine")
    if value is None or value is False:
        return None
    if not isinstance(value, Layout):
        raise Unsupported("A plugin has replaced `confine` after it was checked, so the CLI is not started.")
    return value


@hookimpl(tryfirst=True)  # Other plugins may read the home.
def prepare_launch(provider: Provider, options: Options) -> Preparer | None:
    if (layout := _layout(options)) is None:
        return None
    from hagicode_confine._session import prepare  # noqa: PLC0415  (it imports only on Linux)

    return functools.partial(prepare, provider, layout)


@hookimpl(trylast=True)
def wrap_launch(provider: Provider, options: Options, running_turn: RunningTurn) -> Launcher | None:
    if (layout := _layout(options)) is None:
        return None
    from hagicode_confine._session import launch  # noqa: PLC0415

    return functools.partial(launch, provider, layout, running_turn)


@hookimpl
def around_turn(turn: TurnControl, options: Options) -> AbstractAsyncContextManager[None] | None:
    if _layout(options) is None:
        return None
    from hagicode_confine._session import around  # noqa: PLC0415

    return around(turn)
