"""The hooks behind `endpoint=`. The HTTP libraries are loaded with the first process."""

import functools
from collections.abc import Generator, Mapping
from typing import Any

import attrs

from hagicode import Options, Provider, Unsupported
from hagicode.plugin import Command, Launcher, PluginOption, Preparer, RunningTurn, hookimpl
from hagicode_gateway._endpoint import Endpoint, endpoint_of


@hookimpl
def describe_options() -> list[PluginOption]:
    help = "The model's url and key, and at will its api. The CLI gets a proxy and a placeholder, never the key."
    return [PluginOption("endpoint", Mapping[str, Any] | Endpoint, help, secret=True, adjust=_with_endpoint)]


def _with_endpoint(provider: Provider, options: Options) -> Options:
    endpoint = endpoint_of(options.plugin_options["endpoint"])
    if provider.routing is None:
        raise Unsupported(
            f"{provider.name} does not support `endpoint`. Its CLI cannot be pointed at one. "
            "Leave it out, or choose another provider."
        )
    dialects = provider.routing.dialects
    if endpoint.api not in (None, *dialects):
        raise Unsupported(
            f"{provider.name} does not support an `endpoint` whose api is {endpoint.api}, "
            f"and the gateway does not translate. It speaks: {', '.join(dialects)}."
        )
    endpoint = attrs.evolve(endpoint, api=endpoint.api or dialects[0])
    return attrs.evolve(options, plugin_options={**options.plugin_options, "endpoint": endpoint})


@hookimpl(wrapper=True)
def build_command(provider: Provider) -> Generator[None, Command | None, Command]:
    if (command := (yield)) is None:
        raise Unsupported(
            f"{provider.name} does not support `endpoint` when it attaches to a running server, "
            "which has its own settings and keys. Leave out one of the two."
        )
    return command


@hookimpl
def prepare_launch(provider: Provider, running_turn: RunningTurn) -> Preparer:
    from hagicode_gateway._launch import prepare  # noqa: PLC0415

    return functools.partial(prepare, provider, running_turn)


@hookimpl
def wrap_launch() -> Launcher:
    from hagicode_gateway._launch import launch  # noqa: PLC0415

    return launch
