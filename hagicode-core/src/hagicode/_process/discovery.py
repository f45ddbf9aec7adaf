"""Where a CLI is installed."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hagicode._errors import ExecutableNotFound, InvalidOption
from hagicode._options import real_path
from hagicode._process.environment import resolve_environment

_HOME_FOLDERS = (".local/bin", ".npm-global/bin", ".bun/bin", ".volta/bin", ".cargo/bin", "bin", "scoop/shims")
_SYSTEM_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin")
_SHIM_TARGET = re.compile(r'((?: +-[^\s"]+)*) *"%~?dp0%?\\([^"]+)"\s+%\*')  # With the flags of its #! line.
_SHIM_RUNTIME = re.compile(r'(?:SET "_prog=|^@|^ +)([\w.-]+)(?:"| +(?:-\S+ +)*"%~dp0)', re.MULTILINE)


def _is_windows() -> bool:
    return sys.platform == "win32"


def install_folder(env: Mapping[str, str] | None = None) -> Path:
    """Where `hagicode install` puts CLIs: `HAGICODE_HOME`, or `~/.local/share/hagicode`. Discovery searches its bin."""
    env = os.environ if env is None else env
    return Path(env.get("HAGICODE_HOME") or _home(env) / ".local/share/hagicode")


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("USERPROFILE" if _is_windows() else "HOME") or os.path.expanduser("~"))


def _folders(env: Mapping[str, str], names: Sequence[str]) -> Iterator[Path]:
    # A relative entry would let the checkout under review supply the program.
    yield from (Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if os.path.isabs(entry))
    home = _home(env)
    yield install_folder(env) / "bin"
    yield from (home / folder for folder in _HOME_FOLDERS)
    for name in names:
        yield from (home / f".{name}/bin", home / f".{name}/local")
    yield from sorted(home.glob(".nvm/versions/node/*/bin"), key=_version_order, reverse=True)
    if "APPDATA" in env:
        yield Path(env["APPDATA"], "npm")
    if "LOCALAPPDATA" in env:
        yield Path(env["LOCALAPPDATA"], "Microsoft/WinGet/Links")
    yield from map(Path, _SYSTEM_FOLDERS)


def _version_order(folder: Path) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", folder.parent.name)]


def _runnable(path: Path) -> Path | None:
    # On Windows, npm puts a POSIX script without a suffix beside the shim that works.
    needs_suffix = _is_windows() and path.suffix.lower() not in (".exe", ".com", ".cmd", ".bat")
    for suffix in (".exe", ".com", ".cmd", ".bat") if needs_suffix else ("",):
        candidate = f"{path}{suffix}"
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return Path(os.path.normpath(candidate if os.path.isabs(candidate) else real_path(".") / candidate))
    return None


def find_executable(*names: str | os.PathLike[str], env: Mapping[str, str] | None = None) -> Path | None:
    """The first of `names` found on PATH or in the usual install folders. A name with a folder in it is a path."""
    env = resolve_environment() if env is None else env
    for name in [os.fspath(name) for name in names]:
        if os.path.dirname(name):
            found = _runnable(Path(os.path.expanduser(name)))
        else:
            found = next(filter(None, (_runnable(folder / name) for folder in _folders(env, [name]))), None)
        if found:
            return found
    return None


def command_line(executable: Path, arguments: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The argv that runs `executable`. An npm shim is bypassed, since cmd.exe would read the arguments as code."""
    if not _is_windows() or executable.suffix.lower() not in (".cmd", ".bat"):
        return [str(executable), *arguments]
    if shim := _SHIM_TARGET.search(text := executable.read_text("utf-8", errors="replace")):
        target = executable.parent / shim[2].replace("\\", "/")
        if target.suffix.lower() == ".exe":
            return [str(target), *arguments]
        name = named[1] if (named := _SHIM_RUNTIME.search(text)) else "node"
        if not (runtime := find_executable(executable.parent / name, name, env=env)):
            raise ExecutableNotFound(f"{executable} runs on {name}, which was not found. Install it.")
        return [str(runtime), *shim[1].split(), str(target), *arguments]
    if any(re.search(r'[&|<>^%!"\r\n]', argument) for argument in (str(executable), *arguments)):
        raise InvalidOption(f"{executable} is a batch file, which cannot take these arguments safely. Name the .exe.")
    return [str(executable), *arguments]
