"""`hagicode providers`."""

import contextlib
import json
from pathlib import Path
from typing import Any

import anyio
import attrs
import click
from rich.padding import Padding
from rich.text import Text

import hagicode
from hagicode import HagicodeError, Provider
from hagicode.plugin import load_provider
from hagicode.process import find_executable, read_version
from hagicode_console._host import plain_console
from hagicode_console._text import one_line
from hagicode_console._versions import packaged_version, same_version, search_path

_ANSWER_SECONDS = 10


@attrs.define
class _Finding:
    provider: Provider
    path: Path | None
    version: str | None = None

    @property
    def tested(self) -> str | None:
        return self.provider.install.version if self.provider.install else None

    @property
    def differs(self) -> bool:
        return bool(self.version and self.tested and not same_version(self.version, self.tested))

    @property
    def how_to_install(self) -> str | None:
        if (install := self.provider.install) is None:
            return None
        return install.hint if install.source == "manual" else f"hagicode install {self.provider.name}"


async def _find_all(providers: list[Provider]) -> list[_Finding]:
    async def ask(finding: _Finding, path: Path) -> None:
        with contextlib.suppress(HagicodeError):
            argv = [str(path), *finding.provider.version_args]
            finding.version = await read_version(argv, env={"PATH": search_path(path)}, timeout=_ANSWER_SECONDS)

    findings = [_Finding(provider, find_executable(*provider.executables)) for provider in providers]
    async with anyio.create_task_group() as tasks:
        for finding in findings:
            if finding.path is not None:
                finding.version = packaged_version(finding.path, finding.provider.install)
                if finding.version is None:
                    tasks.start_soon(ask, finding, finding.path)
    return findings


def _as_json(finding: _Finding) -> dict[str, Any]:
    provider = finding.provider
    return {
        "name": provider.name,
        "title": provider.title,
        "aliases": list(provider.aliases),
        "installed": finding.path is not None,
        "path": finding.path and str(finding.path),
        "version": finding.version,
        "tested_version": finding.tested,
        "version_differs": finding.differs,
        "capabilities": sorted(provider.capabilities),
        "limits": dict(provider.limits),
        "caveat": provider.caveat,
        "install": provider.install and provider.install.hint,
        "error": provider.error,
    }


def _state(finding: _Finding) -> tuple[str, str]:
    if finding.provider.error:
        return "broken plugin", "red"
    if not finding.provider.executables:
        return "runs the program that you name with --executable", "dim"
    if finding.path is None:
        return "not installed", "dim"
    if finding.version is None:
        return "installed, but it gives no version", "yellow"
    if finding.differs:
        return f"installed {finding.version}, which differs from the tested {finding.tested}", "yellow"
    return f"installed {finding.version}", "green"


def _details(finding: _Finding, *, in_full: bool) -> list[tuple[str, str]]:
    provider = finding.provider
    rows = [(provider.error, "red"), (provider.caveat and f"Caveat: {provider.caveat}", "yellow")]
    if finding.how_to_install and (finding.path is None or finding.differs):
        rows.append((f"Install: {finding.how_to_install}", ""))
    names = [name + "*" * (name in provider.limits) for name in sorted(provider.capabilities)]
    rows.append((", ".join(names), "dim"))
    if in_full:
        rows.append((f"Path: {finding.path}" if finding.path else None, ""))
        rows.append((f"Aliases: {', '.join(provider.aliases)}" if provider.aliases else None, ""))
        if provider.install and provider.install.source != "manual":
            rows.append((f"From its makers: {provider.install.hint}", ""))
        rows += [(f"{name}: {limit}", "") for name, limit in provider.limits.items()]
    return [(one_line(text), style) for text, style in rows if text]


@click.command()
@click.argument("names", nargs=-1, metavar="[PROVIDER]...")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def providers(names: tuple[str, ...], as_json: bool) -> None:
    """List the providers, and which of their CLIs are installed.

    Name a provider to see its limits too.
    """
    findings = anyio.run(_find_all, [load_provider(name)[0] for name in names] or hagicode.providers())
    if as_json:
        return click.echo(json.dumps([_as_json(finding) for finding in findings], indent=2))
    console = plain_console()
    if not findings:
        return console.print("No provider plugin is installed. Install one from plugins/ of the checkout.")
    width = max(len(finding.provider.name) for finding in findings) + 2
    for finding in findings:
        state, style = _state(finding)
        console.print(Text.assemble((one_line(finding.provider.name).ljust(width), "bold"), (one_line(state), style)))
        for text, style in _details(finding, in_full=bool(names)):
            if console.is_terminal:
                console.print(Padding.indent(Text(text, style), width), soft_wrap=False)
            else:
                console.print(" " * width + text)
    if not names and any(finding.provider.limits for finding in findings):
        console.print("* has a limit, which `hagicode providers NAME` explains.", style="dim")
