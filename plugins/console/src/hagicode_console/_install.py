"""`hagicode install`."""

import sys

import click
from rich.text import Text

import hagicode
from hagicode import HagicodeError, Provider, UsageError
from hagicode.plugin import Install, load_provider
from hagicode.process import find_executable
from hagicode_console._host import Host, plain_console, run_hosted
from hagicode_console._installer import Target, bin_folder, find_tool, install_target
from hagicode_console._text import one_line, printable

_BUN = Target("bun", "bun", Install("npm", ["bun@1.5.0"], "1.5.0"))


def _is_installable(provider: Provider) -> bool:
    return provider.install is not None and provider.install.source != "manual" and bool(provider.executables)


def _targets(provider: Provider, *, older: bool) -> list[Target]:
    if provider.error:
        raise HagicodeError(provider.error)
    if provider.install is None or not _is_installable(provider):
        how = f"Install it yourself: {provider.install.hint}" if provider.install else "It has no CLI of its own."
        raise HagicodeError(f"There is no package to install it from. {how}")
    usual = provider.executables[0]
    installs = {usual: provider.install, **(provider.older_installs if older else {})}
    targets = [
        Target(link, how.command or usual, how, provider.version_args, provider.offline)
        for link, how in installs.items()
    ]
    return [_BUN] * any("bun" in target.install.needs for target in targets) + targets


class _Job:
    def __init__(self, host: Host) -> None:
        self.failed: list[str] = []
        self._host, self._report = host, plain_console(host.output.stdout)

    async def install(self, provider: Provider, *, older: bool) -> None:
        try:
            targets = _targets(provider, older=older)
        except HagicodeError as error:
            return self._fail(provider.name, error)
        for target in targets:
            try:
                await self._install(target)
            except (HagicodeError, OSError) as error:
                self._fail(target.link, error)

    async def _install(self, target: Target) -> None:
        label, link = one_line(f"{target.link} {target.version}"), bin_folder() / target.link
        with self._host.console.status(Text(f"Installing {label}…", "dim")):
            is_new = await install_target(target)
        outcome = "installed" if is_new else "already installed"
        self._report.print(Text.assemble(("✓ ", "green"), (label, "bold"), f" is {outcome}: {printable(str(link))}"))
        if (first := find_executable(target.link)) and first.resolve() != link.resolve() and target is not _BUN:
            note = f"  {first} comes first on PATH. To use this one, pass --executable {link}"
            self._host.console.print(printable(note), style="yellow")
        if "bwrap" in target.install.needs and sys.platform == "linux" and not find_tool("bwrap"):
            where = f"on PATH or in {bin_folder()}"
            raise HagicodeError(f"It runs commands in bwrap, which is not {where}. Install bubblewrap.")

    def _fail(self, name: str, error: Exception) -> None:
        self.failed.append(name)
        self._host.console.print(Text.assemble(("✗ ", "red"), (one_line(name), "bold"), f": {printable(str(error))}"))


@click.command()
@click.argument("names", nargs=-1, metavar="PROVIDER...")
@click.option("--all", "everything", is_flag=True, help="Every provider whose CLI comes from npm or PyPI.")
@click.option("--older", is_flag=True, help="Also the older versions that a provider is tested with.")
def install(names: tuple[str, ...], everything: bool, older: bool) -> None:
    """Install the tested version of an agent's CLI.

    It goes to ~/.local/share/hagicode, or to HAGICODE_HOME, where every session finds it.
    """
    if not names and not everything:
        raise UsageError("Name a provider, or give --all. `hagicode providers` lists them.")
    wanted = [load_provider(name)[0] for name in names]
    if everything:
        wanted += [provider for provider in hagicode.providers() if provider.error or _is_installable(provider)]

    async def command(host: Host) -> int:
        job = _Job(host)
        with host.stoppable():
            for provider in {provider.name: provider for provider in wanted}.values():
                await job.install(provider, older=older)
        if job.failed:
            host.console.print(one_line(f"Failed: {', '.join(job.failed)}"), style="red")
        return host.stopped or int(bool(job.failed))

    run_hosted(command)
