"""What 1,000 conversations add to `sessions()` on each real CLI that can import them. Exits 1 past a second."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import anyio

import hagicode
from hagicode._catalog.visit import visit
from hagicode._session.setup import set_up
from hagicode.plugin import FileCatalog
from hagicode.process import install_folder
from hagicode_testing import Sandbox, Say, ScriptedModel

COUNT, ROUNDS, TARGET = 1000, 3, 1
NAMES = ("claude-code", "codex", "copilot", "opencode", "pi", "kimi")


async def multiply(name, id, options):
    """As imports do, but with no start of the CLI for each."""
    async with visit(set_up(name, options | {"timeout": 600})) as catalog:
        files = await catalog.export(id)
        server = None if isinstance(catalog, FileCatalog) else await catalog._server()
        for _ in range(COUNT - 1):
            await (catalog._restore(server, files) if server else FileCatalog.restore(catalog, files))


async def seconds_to_list(name, options, expected):
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        assert len(await hagicode.sessions(name, **options)) == expected
        times.append(time.perf_counter() - started)
    return statistics.median(times)


async def measure(name, root, model):
    executable = install_folder() / "bin" / name.removesuffix("-code")
    options = Sandbox(name, root, model.url).options(executable)
    id = (await hagicode.run(name, model.script("Say something.", Say("Something.")), **options)).session_id
    one = await seconds_to_list(name, options, 1)
    await multiply(name, id, options)
    added = await seconds_to_list(name, options, COUNT) - one
    print(f"{name}: {one:.2f} s for one, and {added:.2f} s more for {COUNT}", flush=True)
    return added


async def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        return max([await measure(name, Path(folder, name), model) for name in sys.argv[1:] or NAMES]) > TARGET


if __name__ == "__main__":
    sys.exit(anyio.run(main))
