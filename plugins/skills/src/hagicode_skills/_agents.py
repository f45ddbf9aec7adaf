"""Where each agent reads skills."""

import contextlib
import os
from pathlib import Path

import attrs

from hagicode import InvalidOption, UnknownProvider, Unsupported
from hagicode.plugin import load_provider


@attrs.frozen
class _Places:
    """The parents of the `skills` folder: in a project, and in the home unless `variable` moves that one."""

    project: str | None
    home: str
    variable: str = ""


_SHARED = _Places(".agents", ".agents")
AGENTS = {
    "claude-code": _Places(".claude", ".claude", "CLAUDE_CONFIG_DIR"),
    "codebuddy": _Places(".codebuddy", ".codebuddy"),
    "codex": _SHARED,
    "copilot": _SHARED,
    "deepagents": _Places(".agents", ".deepagents/agent"),
    "dsh": _SHARED,
    "gemini": _SHARED,
    "hermes": _Places(None, ".hermes", "HERMES_HOME"),
    "junie": _Places(".junie", ".junie"),
    "kimi": _SHARED,
    "kiro": _Places(".kiro", ".kiro"),
    "omp": _SHARED,
    "opencode": _SHARED,
    "pi": _SHARED,
    "qodercli": _Places(".qoder", ".qoder"),
    "reasonix": _Places(".reasonix", ".reasonix"),
}
# These work without the provider's plugin; its other aliases need it.
_ALIASES = {"claude": "claude-code", "qoder": "qodercli"}


def agent_name(typed: str) -> str:
    name = typed.strip().lower()
    name = _ALIASES.get(name, name)
    if name not in AGENTS:
        with contextlib.suppress(UnknownProvider):
            name = load_provider(name)[0].name
    if name not in AGENTS:
        raise InvalidOption(f"The skills folder of {typed!r} is not known. Use one of: {', '.join(AGENTS)}.")
    return name


def skills_folders(cwd: str | os.PathLike[str] | None, user: bool) -> dict[str, Path]:
    """By agent, for those that have one in the project, or with `user` in the home."""
    if user:
        if cwd is not None:
            raise InvalidOption("Choose a project's folder or the user's skills, not both.")
        return {
            name: Path(os.environ.get(places.variable) or Path.home() / places.home).absolute() / "skills"
            for name, places in AGENTS.items()
        }
    project = Path(cwd or ".").resolve()
    if not project.is_dir():
        raise InvalidOption(f"{project} is not a folder. Give the project's folder.")
    return {name: project / places.project / "skills" for name, places in AGENTS.items() if places.project}


def writable_folder(agent: str, cwd: str | os.PathLike[str] | None, user: bool) -> Path:
    folder = skills_folders(cwd, user).get(agent_name(agent))
    if folder is None:
        raise Unsupported(f"{agent} reads no skills from a project. Use the user's skills (--global).")
    # The links in a home are the user's own; those in a checkout are anybody's.
    if not user and not Path(os.path.realpath(folder)).is_relative_to(Path(cwd or ".").resolve()):
        raise InvalidOption(f"{folder} is a link that leaves the project. Replace it with a folder.")
    return folder
