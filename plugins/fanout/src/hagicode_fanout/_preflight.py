"""What can be told about a task's shell commands before an agent is paid."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from hagicode import InvalidOption
from hagicode.plugin import Launcher
from hagicode.process import run_command
from hagicode_fanout import _node_modules
from hagicode_fanout._environment import given_environment
from hagicode_fanout._git import GitError
from hagicode_fanout._origin import Origin
from hagicode_fanout._repository import Repository
from hagicode_fanout._tasks import Task

_BEFORE_A_PROGRAM = {"!", "{", "do", "elif", "else", "env", "exec", "if", "then", "time", "until", "while"}
_BUILT_IN = {":", "[", "}", "break", "command", "continue", "done", "echo", "exit", "false", "fi", "for", "printf"}
_BUILT_IN |= {"read", "set", "test", "trap", "true", "type", "ulimit", "umask", "unset", "wait"}
_CHANGES_THE_SEARCH = {".", "case", "cd", "eval", "export", "source"}
_DROPS_PYTHONPATH = re.compile(
    r"\bpython[\d.]*(\s+-[A-Za-z]+)*\s+-[A-Za-z]*[IE]|\benv\s+(-i\b|-\s)|(-u|\bunset)\s+PYTHONPATH"
    r"|\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)(?P<paths>\S*)"
)
_ASK_FOR_INSTALLS = """
import json, sys
from importlib import metadata
from urllib.parse import urlparse
from urllib.request import url2pathname
sources = [json.loads(it.read_text("direct_url.json") or "{}") for it in metadata.distributions()]
editable = [url2pathname(urlparse(it["url"]).path) for it in sources if it.get("dir_info", {}).get("editable")]
print(json.dumps([sys.path, editable]))
"""


def programs_of(command: str) -> Iterator[str]:
    """Those that are plain to see. A false alarm is worse than none, so it stops where the shell may surprise."""
    lexer = shlex.shlex(command.replace("\\\n", " ").replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, is_first = True, True
    try:
        words = list(lexer)
    except ValueError:
        return
    for word in words:
        if word in ("<<", "()") or word.endswith("$") or word.startswith("PATH="):
            return
        if word in (";", "&&", "||", "|", "&", "(", ")"):
            is_first = True
        elif is_first and word not in _BEFORE_A_PROGRAM and not re.match(r"\w+=", word):
            if word in _CHANGES_THE_SEARCH:
                return
            if word not in _BUILT_IN and re.fullmatch(r"(?![-\d])[\w./+ -]+", word):
                yield word
            is_first = False


def missing(program: str) -> str:
    return (
        f"The check's program {program!r} was not found. The agents start all the same, since they may create it. "
        "If they should not, mend the check, or install it with --setup."
    )


def missing_in(cwd: Path, check: str, path: str) -> list[str]:
    """For a checkout that is ready."""
    path = os.pathsep.join(str(cwd / entry) for entry in path.split(os.pathsep))
    return [missing(it) for it in programs_of(check) if not shutil.which(cwd / it if "/" in it else it, path=path)]


async def warnings_for(task: Task, repository: Repository, origin: Origin) -> list[str]:
    """Raises if the check would judge the user's own code. What follows a setup can be told only after it."""
    if task.setup:
        changes_the_users = re.search(r"\bpip[\d.]* install\b", task.setup) and not re.search(
            r"venv|virtualenv", task.setup
        )
        advice = "The setup installs into your own Python environment. Start it with `python -m venv .venv &&`."
        return [advice] if changes_the_users else []
    if not task.check:
        return []
    path = given_environment(task)["PATH"]
    await refuse_to_judge(origin, task.check, repository.folder, path)
    return [missing(it) for it in programs_of(task.check) if not await _will_exist(it, path, repository, origin)]


async def _will_exist(program: str, path: str, repository: Repository, origin: Origin) -> bool:
    if "/" not in program or os.path.isabs(program):
        return shutil.which(program, path=path) is not None
    place = Path(os.path.normpath(Path(repository.folder, program)))
    if any(place.is_relative_to(name) for name in _node_modules.to_copy(origin)):
        return (origin.roots[0] / place).exists()
    try:
        await repository.git("cat-file", "-e", f"{repository.commit}:{place.as_posix()}")
    except GitError:  # It may be in a submodule.
        return origin.is_tracked(place) and any((origin.roots[0] / up / ".git").is_file() for up in place.parents[:-1])
    return True


async def refuse_to_judge(
    origin: Origin, check: str, folder: str, path: str, cwd: Path | None = None, launcher: Launcher | None = None
) -> None:
    """Only through PYTHONPATH can Python be led away from an editable install."""
    if not (dropping := _DROPS_PYTHONPATH.search(check)):
        return
    named = {Path(folder, it) for it in (dropping["paths"] or "").strip("\"';").split(os.pathsep) if it}
    beside = [str(Path(it).with_name("python")) for it in programs_of(check) if os.path.isabs(it)]
    for python in dict.fromkeys(filter(None, (shutil.which(it, path=path) for it in (*beside, "python", "python3")))):
        answer = await run_command([python, "-I", "-c", _ASK_FOR_INSTALLS], cwd=cwd, timeout=60, launcher=launcher)
        found: list[list[str]] = (
            json.loads(answer.stdout.splitlines()[-1]) if answer.status == "completed" else [[], []]
        )
        on_path, editable = (
            {place for place in map(origin.relative, paths) if place and origin.is_tracked(place)} for paths in found
        )
        if (on_path or editable) - named:
            raise InvalidOption(
                f"{python} has an editable install of {origin.roots[0]}, and with {dropping[0].strip()!r} the check "
                "would judge that code, not the agent's. Keep $PYTHONPATH in the check, or give each worktree its own "
                "install: --setup 'python -m venv .venv && pip install -e .'"
            )
