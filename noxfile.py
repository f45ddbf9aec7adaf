"""`nox` runs lint, types, import rules and each distribution's tests. `real`, `bench` and `build` run on request."""

import os
import sys
import tomllib
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.allow_parallel = True
nox.options.parallel = os.cpu_count()

FOLDERS = {"core": Path("hagicode-core")} | {path.parent.name: path.parent for path in sorted(Path("plugins").glob("*/pyproject.toml"))}
CLI_CACHE = os.environ.get("HAGICODE_HOME") or str(Path.home() / ".cache/hagicode-clis")


def read_project(folder: Path) -> dict:
    return tomllib.loads((folder / "pyproject.toml").read_text())


def requirements(name: str) -> list[str]:
    """The test tools, the kit, and the distribution with its `test` group. uv finds the siblings that these need."""
    wanted = [f"hagicode-{name}", "hagicode-testing"]
    for folder in (Path(), FOLDERS[name]):
        wanted += read_project(folder).get("dependency-groups", {}).get("test", [])
    local = {f"hagicode-{other}": f"--editable={folder}" for other, folder in FOLDERS.items()}
    return list(dict.fromkeys(local.get(requirement, requirement) for requirement in wanted))


@nox.session(venv_backend="none")
def types(session: nox.Session) -> None:
    session.run(sys.executable, "-m", "mypy", *(str(folder / "src") for folder in FOLDERS.values()))


@nox.session(venv_backend="none")
def lint(session: nox.Session) -> None:
    session.run(sys.executable, "-m", "ruff", "check", ".")
    session.run(sys.executable, "-m", "ruff", "format", "--check", ".")


@nox.session(venv_backend="none")
def imports(session: nox.Session) -> None:
    session.run("lint-imports")


@nox.session
@nox.parametrize("name", [nox.param(name, id=name) for name in FOLDERS])
def tests(session: nox.Session, name: str) -> None:
    """One distribution alone, against recorded transcripts."""
    session.install("--quiet", *requirements(name))
    session.run("pytest", "-q", "-p", "no:cacheprovider", f"tests/{name}", *session.posargs)
