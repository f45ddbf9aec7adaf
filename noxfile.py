"""`nox` runs lint, types, import rules and each distribution's tests. `real`, `bench` and `build` run on request."""

import os
import shutil
import sys
import tomllib
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.allow_parallel = True
nox.options.parallel = (os.cpu_count() or 1) * 2  # Tests spend nearly half of their time waiting for children.

# Tests start many interpreters, and benchmarks should import as an installed package does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

FOLDERS = {"core": Path("hagicode-core")} | {
    path.parent.name: path.parent for path in sorted(Path("plugins").glob("*/pyproject.toml"))
}
SLOWEST = ("core", "opencode", "deepagents", "console", "fanout", "server")  # First, or a core idles at the end.
CLI_CACHE = Path(os.environ.get("HAGICODE_HOME") or Path.home() / ".cache/hagicode-clis").absolute()
ACPX = "acpx@0.19.1"  # An ACP client that is not ours.
PLAYWRIGHT = "playwright==1.66.1"  # It drives the Chromium on PATH.
# Modules behind a refusal that names the system. mypy cannot follow that from one module to the next.
_SANDBOX = r"hagicode_confine/_(bridge|init|paths|placeholders|seccomp|system)\.py"
_TERMINALS = r"hagicode_observe/(_pty|_receiver|_runtime|_commands/(job|own_terminal|watch))\.py"
_TRACKING = r"hagicode_changes/_(restore|store|workspace)\.py"
NEVER_RUNS = {"linux": [], "darwin": [_SANDBOX], "win32": [_SANDBOX, _TERMINALS, _TRACKING]}
RUNTIMES = {"nodejs=26": ("node", "npm"), "bubblewrap": ("bwrap",), "temporalio-cli": ("temporal",)}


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
@nox.parametrize("platform", [nox.param(name, id=name) for name in NEVER_RUNS])
def types(session: nox.Session, platform: str) -> None:
    flags = [f"--platform={platform}", f"--cache-dir=.mypy_cache/{platform}", "--follow-imports=silent"]
    flags += [f"--exclude={pattern}" for pattern in NEVER_RUNS[platform]]
    session.run(sys.executable, "-m", "mypy", *flags, *(str(folder / "src") for folder in FOLDERS.values()))


@nox.session(venv_backend="none")
def lint(session: nox.Session) -> None:
    session.run(sys.executable, "-m", "ruff", "check", ".")
    session.run(sys.executable, "-m", "ruff", "format", "--check", ".")


@nox.session(venv_backend="none")
def imports(session: nox.Session) -> None:
    session.run("lint-imports")


@nox.session(venv_backend="none")
def workspace(session: nox.Session) -> None:
    """What needs every plugin at once: the public API's list, the README and the recipes."""
    session.run(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/workspace", *session.posargs)


def share_bytecode(session: nox.Session) -> None:
    """Or each venv would compile pytest and the other libraries again. Python still checks it against each source."""
    if os.name != "posix":
        return
    cache = Path(".nox/bytecode").absolute()
    (shared := cache / "libraries").mkdir(parents=True, exist_ok=True)
    link = cache.joinpath(*Path(session.bin).absolute().parent.parts[1:], "lib")
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(shared)
    session.env["PYTHONPYCACHEPREFIX"] = str(cache)


@nox.session
@nox.parametrize("name", [nox.param(name, id=name) for name in dict.fromkeys([*SLOWEST, *FOLDERS])])
def tests(session: nox.Session, name: str) -> None:
    """One distribution alone, against recorded transcripts."""
    session.install("--quiet", *requirements(name))
    share_bytecode(session)
    session.run("pytest", "-q", "-p", "no:cacheprovider", f"tests/{name}", *session.posargs)


def provide_clis(session: nox.Session, *providers: str) -> None:
    """Installs the pinned CLIs and what they run on. Anything that fails to install fails the session."""
    session.env["HAGICODE_HOME"] = str(CLI_CACHE)
    (CLI_CACHE / "bin").mkdir(parents=True, exist_ok=True)
    for package, programs in RUNTIMES.items():
        if all((CLI_CACHE / "bin" / program).exists() for program in programs):
            continue
        if not shutil.which("micromamba"):
            session.error(f"Install micromamba, or link {' and '.join(programs)} ({package}) into {CLI_CACHE / 'bin'}.")
        prefix = CLI_CACHE / "runtimes" / programs[0]
        shutil.rmtree(prefix, ignore_errors=True)
        session.run("micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge", package, external=True)
        for program in programs:
            (CLI_CACHE / "bin" / program).unlink(missing_ok=True)
            (CLI_CACHE / "bin" / program).symlink_to(prefix / "bin" / program)
    session.run("hagicode", "install", *(providers or ("--all", "--older")))
    if not providers and not (client := CLI_CACHE / ACPX).joinpath("node_modules/.bin/acpx").exists():
        path = {"PATH": f"{CLI_CACHE / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        npm = [str(CLI_CACHE / "bin/npm"), "install", "--silent", "--ignore-scripts", "--prefix", str(client)]
        session.run(*npm, ACPX, env=path, external=True)


def all_requirements() -> list[str]:
    return list(dict.fromkeys(requirement for name in FOLDERS for requirement in requirements(name)))


def install_everything(session: nox.Session, *more: str) -> None:
    session.install("--quiet", *all_requirements(), "--editable=plugins/console[demo]", *more)


@nox.session(default=False, allow_parallel=False)
def real(session: nox.Session) -> None:
    """The real CLIs against the scripted model, with loopback only. Arguments go to pytest."""
    install_everything(session, PLAYWRIGHT, "schemathesis==4.32.5")
    provide_clis(session)
    if not shutil.which("chromium"):
        session.error("The tests of the server's page need Chromium on PATH: apt-get install chromium")
    # Few workers: a CLI that is starved of CPU misses the deadlines for stopping.
    pytest = ["pytest", "-q", "-p", "no:cacheprovider", "--real", f"--numprocesses={min(os.cpu_count() or 1, 4)}"]
    session.run("python", "-m", "hagicode_testing.isolate", *pytest, *session.posargs)


@nox.session(default=False, allow_parallel=False, venv_backend="none")
def wine(session: nox.Session) -> None:
    """The tests on Python for Windows, under Wine, with loopback only. Arguments go to pytest."""
    provide_clis(session, "pi")
    session.run(sys.executable, "scripts/wine.py", "install", *all_requirements(), silent=True)
    offline = [sys.executable, "-m", "hagicode_testing.isolate", sys.executable, "scripts/wine.py", "test"]
    session.run(*offline, f"--numprocesses={min(os.cpu_count() or 1, 4)}", *session.posargs)


@nox.session(default=False, allow_parallel=False)
def bench(session: nox.Session) -> None:
    """Every benchmark, or those named. Fails if one misses its target."""
    install_everything(session, "claude-agent-sdk==0.2.205", "agent-client-protocol==1.1.0", PLAYWRIGHT)
    provide_clis(session, "claude", "codex", "copilot", "opencode", "pi", "kimi")
    missed = []
    for script in sorted(Path("tests/benchmarks").glob("*.py")):
        if script.stem in session.posargs or not session.posargs:
            try:
                session.run("python", "-m", "hagicode_testing.isolate", "python", "-P", str(script))
            except nox.command.CommandFailed:
                missed.append(script.stem)
    if missed:
        session.error(f"Missed a target: {', '.join(missed)}")


@nox.session(default=False, allow_parallel=False)
def build(session: nox.Session) -> None:
    """Builds every package into dist/, checks each, and installs some outside the checkout."""
    shutil.rmtree("dist", ignore_errors=True)
    for name in FOLDERS:
        session.run("uv", "build", "--quiet", f"--package=hagicode-{name}", "--out-dir=dist", external=True)
    session.install("--quiet", "--group=test", "twine==7.0.0")
    session.run("twine", "check", "--strict", "dist/*.whl", "dist/*.tar.gz", silent=True)
    session.run("pytest", "-q", "-p", "no:cacheprovider", "tests/packaging/check_packages.py")
