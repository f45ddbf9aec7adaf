"""The hooks behind `endpoint=`. httpx is loaded with the first process."""

import functools
from collections.abc import Awaitable, Callable, Generator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

import attrs

from hagicode import InvalidOption, ModelInfo, Options, Provider, Unsupported
from hagicode.plugin import Capability, Command, Launcher, PluginOption, Preparer, RunningTurn, TurnControl, hookimpl
from hagicode_gateway import _prices
from hagicode_gateway._endpoint import Endpoint, endpoint_of
from hagicode_gateway._ledger import limit_of, no_price
from hagicode_gateway._turn import metered

# Not "stop_reason": where the gateway cannot tell, the word of a CLI that never can must not count.
_GRANTS: tuple[Capability, ...] = ("usage", "live_usage", "live_cost")


@hookimpl
def describe_options() -> list[PluginOption]:
    help = "The model's url and key, and at will its api. The CLI gets a proxy and a placeholder, never the key."
    kind = Mapping[str, Any] | Endpoint
    return [PluginOption("endpoint", kind, help, secret=True, grants=_GRANTS, adjust=_with_endpoint)]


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
    for name in provider.routing.replaces:
        if getattr(options, name) is not None:
            raise InvalidOption(f"`endpoint` takes the place of `{name}`; give only one of them.")
    if limit_of(options, "cost") is not None and options.model and not _prices.has_price(endpoint.url, options.model):
        raise Unsupported(f"This `endpoint` cannot keep a budget of `cost`. {no_price(options.model)}.")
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
def list_models(options: Options) -> Callable[[], Awaitable[list[ModelInfo]]]:
    from hagicode_gateway._models import models_of  # noqa: PLC0415

    return functools.partial(models_of, options)


@hookimpl
def around_turn(turn: TurnControl, provider: Provider, options: Options) -> AbstractAsyncContextManager[None]:
    return metered(turn, provider, options)


@hookimpl
def wrap_launch() -> Launcher:
    from hagicode_gateway._launch import launch  # noqa: PLC0415

    return launch
