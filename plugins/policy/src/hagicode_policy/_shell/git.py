"""What git reads, under the commands and options with which it does nothing else."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

from hagicode_policy._files import File, locate
from hagicode_policy._patterns.paths import Places, below
from hagicode_policy._shell.flags import Flags, UnknownFlag

_HARMLESS_GLOBAL = Flags("-P -C: --no-optional-locks --no-pager", come_first=True)
_GLOBAL_WITH_VALUE = {"-c", "-C", "--attr-source", "--config-env", "--git-dir", "--namespace", "--work-tree"}
_SUMMARIES = ("--name-only", "--name-status", "--numstat", "--shortstat", "--stat")
_PATCHES = ("-p", "-u", "-U", "--patch", "--unified", "--word-diff", "--check")
_DIFF = f"""{" ".join(_SUMMARIES + _PATCHES)} -# -b -M -R -w -z --abbrev --color --diff-filter --exit-code
    --find-renames --ignore-all-space --ignore-space-change --no-color --no-ext-diff --no-renames --no-textconv
    --quiet --relative --summary"""
_LOG = f"""{_DIFF} -i -s -n: --abbrev-commit --after: --all --author: --before: --date: --decorate --first-parent
    --follow --format --graph --grep: --max-count: --merges --no-decorate --no-merges --no-patch --oneline --pretty
    --reverse --since: --skip: --until:"""
_COMMANDS = {
    "blame": Flags("-e -l -s -w -L: --line-porcelain --porcelain"),
    "branch": Flags("-a -r -v --all --remotes --show-current"),
    "diff": Flags(f"{_DIFF} --cached --merge-base --staged"),
    "log": Flags(_LOG),
    "ls-files": Flags("-c -d -m -o -z --cached --deleted --exclude-standard --modified --others"),
    "merge-base": Flags("--is-ancestor"),
    "rev-parse": Flags("-q --abbrev-ref --is-inside-work-tree --short --show-toplevel --verify"),
    "show": Flags(_LOG),
    "status": Flags("-b -s -u -uall -uno -z --branch --ignored --porcelain --short --untracked-files"),
}
SHOWS_FILES = {"blame", "cat-file", "diff", "grep", "log", "show"}


def subcommand(arguments: Sequence[str]) -> Sequence[str]:
    """The arguments without git's own options, such as `-C sub`."""
    rest = iter(arguments)
    for word in rest:
        if word in _GLOBAL_WITH_VALUE:
            next(rest, None)
        elif not word.startswith("-"):
            return [word, *rest]
    return []


def files_read(arguments: Sequence[str], cwd: str, places: Places) -> list[File] | None:
    """`None` unless it surely does nothing but read."""
    try:
        own = _HARMLESS_GLOBAL.split(arguments)
        name, *rest = own.operands or [""]
        if name not in _COMMANDS:
            return None
        found = _COMMANDS[name].split(rest)
    except UnknownFlag:
        return None
    for folder in own.values("-C"):
        if len(targets := locate("read", folder, cwd, places).targets) != 1:
            return None
        cwd = targets[0]
    top = _top(os.path.realpath(cwd))
    if top is None or (name == "branch" and found.operands) or any(word.startswith(":") for word in found.operands):
        return None
    is_summary = found.has(*_SUMMARIES) or name == "log"
    shows_files = name in SHOWS_FILES and (found.has(*_PATCHES) or not is_summary or name == "show")
    paths = [*found.operands, *[top] * (shows_files and not _is_narrowed(name, rest, found.operands))]
    for _, colon, path in (word.partition(":") for word in found.operands):
        if colon:  # REVISION:PATH
            paths.append(os.path.join(cwd if path.startswith(("./", "../")) else top, path))
    files = [locate("read", path, cwd, places, is_deep=shows_files) for path in paths]
    # Given a path outside the repository, `diff` compares any two files or folders.
    if all(below(target, top) is not None for file in files for target in file.targets):
        files = [attrs.evolve(file, repository=top) for file in files]
    return [locate("read", ".", cwd, places), *files]


def _is_narrowed(name: str, arguments: Sequence[str], operands: Sequence[str]) -> bool:
    """Whether it shows only the paths that it names."""
    if any(sign in word for word in operands for sign in "*?[\\") or "--follow" in arguments:
        return False
    if name == "show" and operands and all(":" in word and "{" not in word for word in operands):
        return True
    return name == "blame" or "--" in arguments[:-1]


def _top(cwd: str) -> str | None:
    """The repository's folder, or `cwd` without one. A checkout may hold a bare one, whose settings run programs."""
    for folder in (Path(cwd), *Path(cwd).parents):
        if os.path.lexists(folder / "HEAD") and os.path.lexists(folder / "config"):
            return None
        if os.path.lexists(folder / ".git"):
            return str(folder)
    return cwd
