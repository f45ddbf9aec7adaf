"""Whether this machine can confine, and if not, what to do about it."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import attrs

from hagicode.process import find_executable
from hagicode_confine._paths import passes_through
from hagicode_confine._seccomp import is_known_machine

ISOLATION = ("--unshare-all", "--unshare-user", "--disable-userns", "--new-session", "--cap-drop", "ALL")

_INSTALL = "Install bubblewrap 0.8 or later: `apt install bubblewrap`, `dnf install bubblewrap`, or from conda-forge."
_working: set[Path] = set()


@attrs.frozen
class Probe:
    """`problem` is `None` where confinement works. Otherwise it says why not, and names the remedy."""

    bubblewrap: Path | None
    problem: str | None


def probe() -> Probe:
    """Builds an empty sandbox, which takes a few milliseconds."""
    return probe_outside(())


def probe_outside(writable: Sequence[str]) -> Probe:
    if sys.platform != "linux":
        remedy = "WSL 2" if sys.platform == "win32" else "a Linux virtual machine"
        return Probe(None, f"Confinement needs Linux. Run hagicode in {remedy}.")
    if not is_known_machine():
        return Probe(None, f"Confinement needs an x86-64 or ARM64 machine, and this is {os.uname().machine}.")
    if (program := find_trusted("bwrap", writable)) is None:
        return Probe(None, f"Confinement needs the program bwrap, which was not found. {_INSTALL}")
    if program not in _working:
        if (complaint := _try(program)) is not None:
            return Probe(program, f"{program} cannot build a sandbox here: {complaint}. {_remedy(complaint)}")
        _working.add(program)
    return Probe(program, None)


def find_trusted(name: str, writable: Sequence[str]) -> Path | None:
    """A program for the host to run, so not a project's own."""
    folders = [
        folder
        for folder in os.environ.get("PATH", os.defpath).split(os.pathsep)
        if os.path.isfile(path := os.path.join(folder, name))
        and "node_modules" not in folder
        and not os.path.exists(os.path.join(folder, "..", "pyvenv.cfg"))
        and not passes_through(path, writable)
    ]
    found = find_executable(name, env={**os.environ, "PATH": os.pathsep.join(folders)})
    return None if found is None or passes_through(str(found), writable) else found


def _try(program: Path) -> str | None:
    argv = [str(program), *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    try:
        result = subprocess.run(argv, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return getattr(error, "strerror", None) or "it does not answer"
    said = result.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("bwrap: ").rstrip(".")
    return (said or f"exit code {result.returncode}") if result.returncode else None


def _remedy(complaint: str) -> str:
    if "Unknown option" in complaint or "setuid" in complaint:
        return f"It is too old, or setuid. {_INSTALL}"
    if "RTM_NEWADDR" in complaint or "uid map" in complaint:
        return (
            "That is how Ubuntu's AppArmor rule shows. Install apparmor-profiles and run `sudo apparmor_parser -r "
            "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict`. It covers only /usr/bin/bwrap."
        )
    if "mount proc" in complaint:
        return "In Docker, start the container with `--security-opt systempaths=unconfined`."
    return (
        "In Docker, start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
        "--security-opt systempaths=unconfined`. Elsewhere, allow user namespaces: the sysctl settings "
        "user.max_user_namespaces and kernel.unprivileged_userns_clone must not be 0."
    )
