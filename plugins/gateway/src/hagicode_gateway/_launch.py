"""Opens a gateway for one process, points the CLI at it, and keeps other keys from that process."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

import anyio
import attrs

from hagicode import InvalidOption, Options, Provider
from hagicode.plugin import Pointing, Route, RunningTurn, Spawn
from hagicode_gateway import _prices
from hagicode_gateway._endpoint import Endpoint
from hagicode_gateway._masking import spellings
from hagicode_gateway._proxy import Proxy
from hagicode_gateway._server import serving
from hagicode_gateway._turn import Books
from hagicode_gateway._upstream import reaching

_LOOPBACK = "127.0.0.1"


@attrs.frozen
class _Opened:
    port: int
    key: str = attrs.field(repr=False)
    unwanted: frozenset[str]


_opened: dict[Path, _Opened] = {}  # By the process's scratch folder.


@contextlib.asynccontextmanager
async def prepare(
    provider: Provider, running_turn: RunningTurn, options: Options, scratch: Path
) -> AsyncIterator[Options]:
    endpoint: Endpoint = options.plugin_options["endpoint"]
    assert provider.routing and endpoint.api
    if provider.routing.needs_model and options.model is None:  # Not earlier: `models` is how to find one.
        raise InvalidOption(f"{provider.name} has no default model for an `endpoint`. Give its own name as `model`.")
    async with contextlib.AsyncExitStack() as stack:
        upstream = await stack.enter_async_context(reaching(Route(endpoint.url, endpoint.key, endpoint.api)))
        proxy = Proxy(upstream, Books(options, running_turn))
        port = await stack.enter_async_context(serving(proxy.handle))
        route = Route(f"http://{_LOOPBACK}:{port}", proxy.placeholder, endpoint.api)
        # From here on, the endpoint that providers and other plugins see is the gateway.
        options = attrs.evolve(
            options,
            plugin_options={**options.plugin_options, "endpoint": Endpoint(route.url, route.key, route.api)},
            env={**options.env, **dict.fromkeys(_holding(endpoint.key, {**os.environ, **options.env}))},
        )
        (folder := scratch / "endpoint").mkdir()
        pointing = provider.routing.point(route, options, folder)
        _write_files(pointing, folder)
        logins = provider.footprint.login_env if provider.footprint else ()
        _opened[scratch] = _Opened(port, endpoint.key, frozenset(logins).difference(pointing.env))
        stack.callback(_opened.pop, scratch)
        options = attrs.evolve(options, **pointing.options)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_prices.load)  # While the CLI starts.
            yield attrs.evolve(options, env={**options.env, **pointing.env})
            tasks.cancel_scope.cancel()


@contextlib.asynccontextmanager
async def launch(spawn: Spawn) -> AsyncIterator[Spawn]:
    opened = _opened[spawn.scratch]
    if _holding(opened.key, {"": " ".join(spawn.argv)}):
        raise InvalidOption("Another option puts the key of `endpoint` into the CLI's arguments. Take it out there.")
    unwanted = opened.unwanted.union(_holding(opened.key, spawn.env))
    env = {name: value for name, value in spawn.env.items() if name not in unwanted}
    yield attrs.evolve(spawn, env=env | _past_proxies(env), ports_out=(*spawn.ports_out, opened.port))


def _holding(key: str, env: Mapping[str, str | None]) -> list[str]:
    forms = spellings(key)
    return [name for name, value in env.items() if value and (value == key or any(form in value for form in forms))]


def _past_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """A proxy in the CLI's variables or settings must not catch its calls to the gateway."""
    names = ("NO_PROXY",) if os.name == "nt" else ("no_proxy", "NO_PROXY")
    hosts = [host.strip() for name in names for host in env.get(name, "").split(",") if host.strip()]
    return dict.fromkeys(names, "*" if "*" in hosts else ",".join(dict.fromkeys([*hosts, _LOOPBACK])))


def _write_files(pointing: Pointing, folder: Path) -> None:
    for name, content in pointing.files.items():
        if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
            raise InvalidOption(f"For `endpoint`, the provider asked for the file {name!r}, outside its folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
