"""Puts one pinned CLI into the install folder: its files in `clis/NAME@VERSION`, and a link in `bin`."""

import contextlib
import os
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import attrs

from hagicode import ExecutableNotFound, HagicodeError
from hagicode.plugin import Install, Offline
from hagicode.process import find_executable, install_folder, run_command
from hagicode_console._versions import npm_manifest, pinned_package, same_version, search_path

_DOWNLOAD_SECONDS = 1800
_ANSWER_SECONDS = 120
_SHOWN_LINES = 12
_WINDOWS = sys.platform == "win32"


@attrs.frozen
class Target:
    """`link` is the name in `bin`; `command` is the program's name inside its package."""

    link: str
    command: str
    install: Install
    version_args: Sequence[str] = ("--version",)
    offline: Callable[[str, Path], Offline] | None = None

    @property
    def version(self) -> str:
        return self.install.version or pinned_package(self.install)[1]


def bin_folder() -> Path:
    return install_folder().absolute() / "bin"


def find_tool(name: str) -> Path | None:
    return find_executable(bin_folder() / name, name)


async def install_target(target: Target) -> bool:
    """Whether anything had to be installed. A failure leaves the earlier install as it was."""
    if (present := find_executable(bin_folder() / target.link)) and not await _fault(target, present):
        return False
    store = bin_folder().with_name("clis")
    for needed in (store, bin_folder()):
        needed.mkdir(parents=True, exist_ok=True)
    # A venv cannot be moved, so it is built where it will stay, under a name that no other install has.
    folder = Path(tempfile.mkdtemp(prefix=f"{target.link}@{target.version}-", dir=store))
    try:
        folder.chmod(store.stat().st_mode)
        program = await (_from_npm if target.install.source == "npm" else _from_pypi)(target, folder)
        if fault := await _fault(target, program):
            raise HagicodeError(fault)
        earlier = (bin_folder() / target.link).resolve()
        _link(target, program)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    for old in store.resolve().glob(f"{target.link}@*"):
        if earlier.is_relative_to(old):
            shutil.rmtree(old, ignore_errors=True)
    return True


async def _run(*argv: str | Path, cwd: Path) -> str:
    env = {"PATH": search_path(bin_folder() / "node")}
    result = await run_command(argv, cwd=cwd, env=env, timeout=_DOWNLOAD_SECONDS)
    if result.status != "completed":
        how = "took too long" if result.exit_code is None else f"exited with code {result.exit_code}"
        raise HagicodeError(f"{Path(argv[0]).name} {how}.{_last_lines(result.stderr or result.stdout)}")
    return result.stdout.strip()


def _last_lines(output: str) -> str:
    return "".join(f"\n  {line}" for line in output.strip().splitlines()[-_SHOWN_LINES:])


async def _from_npm(target: Target, folder: Path) -> Path:
    npm = find_tool("npm")
    if npm is None or find_tool("node") is None:
        missing = " and ".join(name for name in ("node", "npm") if find_tool(name) is None)
        raise HagicodeError(
            f"It comes from npm, but {missing} cannot be found on PATH or in {bin_folder()}. Install Node.js."
        )
    await _run(
        npm,
        "install",
        "--loglevel=error",
        "--no-fund",
        "--no-audit",
        "--prefix",
        folder,
        *target.install.packages,
        cwd=folder,
    )
    if program := find_executable(folder / "node_modules/.bin" / target.command):
        return program
    raise HagicodeError(f"The package has no program named {target.command}.")


async def _from_pypi(target: Target, folder: Path) -> Path:
    python = folder / ("Scripts/python.exe" if _WINDOWS else "bin/python")
    if uv := find_tool("uv"):
        await _run(uv, "venv", "--quiet", "--no-project", "--python", sys.executable, folder, cwd=folder.parent)
        await _run(uv, "pip", "install", "--quiet", "--python", python, *target.install.packages, cwd=folder)
    else:
        await _run(sys.executable, "-m", "venv", folder, cwd=folder)
        await _run(python, "-m", "pip", "install", "--quiet", "--no-input", *target.install.packages, cwd=folder)
    # Some wheels carry their program as package data.
    if program := find_executable(python.with_name(target.command), *folder.rglob(f"bin/{target.command}*")):
        return program
    raise HagicodeError(f"The package has no program named {target.command}.")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


@contextlib.contextmanager
def _throwaway_home(target: Target) -> Iterator[tuple[Path, dict[str, str]]]:
    """The user's own could hold a copy that has updated itself. Some CLIs do not even start without their set-up."""
    with tempfile.TemporaryDirectory(prefix="hagicode-", ignore_cleanup_errors=True) as home, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # A model's address that is ours, and never answers.
        offline = (
            target.offline(f"http://127.0.0.1:{deaf.getsockname()[1]}", Path(home)) if target.offline else Offline()
        )
        for name, content in offline.files.items():
            Path(home, name).parent.mkdir(parents=True, exist_ok=True)
            Path(home, name).write_text(content, encoding="utf-8")
        yield Path(home), {"HOME": home, "USERPROFILE": home, **offline.env}


async def _fault(target: Target, program: Path) -> str | None:
    """Why `program` is not a working install of the tested version, if it is not."""
    with _throwaway_home(target) as (home, env):
        folders = [search_path(bin_folder() / target.link)]
        if target.install.source == "npm" and (node := find_tool("node")):
            # A version manager's shim would not work under another home.
            about = await _run(node, "-p", "process.version + ' ' + process.execPath", cwd=home)
            version, _, real_node = about.partition(" ")
            folders.insert(0, os.path.dirname(real_node))
            wanted = npm_manifest(program, pinned_package(target.install)[0]).get("engines", {}).get("node", "")
            if (oldest := re.fullmatch(r">=\s*([\d.]+)", wanted)) and _numbers(version) < _numbers(oldest[1]):
                raise HagicodeError(
                    f"It needs Node.js {oldest[1]} or later, and {node} is too old: {version}. "
                    f"Upgrade it, or link a newer node and npm into {bin_folder()}."
                )
        env["PATH"] = os.pathsep.join(folders)
        try:
            result = await run_command([program, *target.version_args], cwd=home, env=env, timeout=_ANSWER_SECONDS)
        except ExecutableNotFound as error:
            return str(error)
    said = f"{result.stdout}\n{result.stderr}"
    if result.status != "completed":
        return f"It was installed, but does not run.{_last_lines(said)}"
    if not any(same_version(word, target.version) for word in re.findall(r"\d+\.\d[\w.-]*", said)):
        return f"It was installed, but does not report version {target.version}.{_last_lines(said)}"
    return None


def _runtime_of(script: Path) -> str:
    with script.open("rb") as file:
        return "bun" if re.match(rb"#!.*\bbun\b", file.readline(200)) else "node"


def _link(target: Target, program: Path) -> None:
    link = bin_folder() / target.link
    if _WINDOWS:  # A link needs a privilege there. Discovery reads a shim of npm's form.
        if program.suffix == ".cmd":
            package = pinned_package(target.install)[0]
            programs = npm_manifest(program, package)["bin"]
            program = (
                program.parent.parent / package / (programs if isinstance(programs, str) else programs[target.command])
            )
        runner = "" if program.suffix == ".exe" else f"{_runtime_of(program)} "
        link.with_suffix(".cmd").write_text(f'@{runner}"%~dp0\\{os.path.relpath(program, link.parent)}" %*\n', "utf-8")
        return
    fresh = link.with_name(f".{link.name}-{os.getpid()}")
    fresh.symlink_to(program)
    fresh.replace(link)
