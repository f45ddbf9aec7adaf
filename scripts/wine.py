"""Windows builds of Python and Node under Wine, and pytest on them. `nox -s wine` runs this.

wine.py install REQUIREMENT...      needs the network
wine.py test [ARGUMENT]...          goes to pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ.get("HAGICODE_HOME") or Path.home() / ".cache/hagicode-clis").absolute() / "wine"
RUNTIME = HOME / "runtime"
PACKAGES = RUNTIME / "Lib/site-packages"
LINKER = "x86_64-w64-mingw32-ld"
LAUNCHER = """
import os, sys
from distlib.scripts import ScriptMaker
maker = ScriptMaker(None, os.path.dirname(sys.executable))
maker.variants, maker.clobber = {""}, True
maker.make_multiple(["hagicode = hagicode_console._main:main", "pytest = pytest:main"])
"""


def on_windows(path: Path | str) -> str:
    return "Z:" + str(path).replace("/", "\\")


def wine(*argv: str | Path) -> int:
    """With a home of its own, and none of this machine's variables."""
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(HOME),
        "LANG": "C.UTF-8",  # How Wine spells file names on this side.
        "WINEPREFIX": str(HOME / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        "PI_SCRIPT": on_windows((HOME.parent / "bin/pi").resolve()),  # It is JavaScript, so the same install serves.
        "WINEPATH": ";".join(on_windows(RUNTIME / folder) for folder in ("", "Library/bin")),
    }
    # Python for Windows starts only if its streams are pipes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(argv, env=env, **pipes) as process:
        process.stdin.close()
        while output := process.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return process.returncode


def supply_random_numbers() -> None:
    """All that is built with Rust imports ProcessPrng, which Wine 8 lacks. It has the same call under an older name."""
    (exports := HOME / "bcryptprimitives.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    subprocess.run([LINKER, "--shared", "--entry=0", "-o", RUNTIME / "bcryptprimitives.dll", exports], check=True)


def install(*requirements: str) -> int:
    if not all(map(shutil.which, ("wine", "micromamba", LINKER))):
        sys.exit("This needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.")
    if not (RUNTIME / "python.exe").exists():
        shutil.rmtree(RUNTIME, ignore_errors=True)  # What a failed attempt left.
        create = ["micromamba", "create", "-y", "-q", "-p", RUNTIME, "--platform=win-64", "-c", "conda-forge"]
        subprocess.run([*create, "python=3.11", "nodejs=22"], check=True)
    supply_random_numbers()
    target = [f"--target={PACKAGES}", "--python-platform=x86_64-pc-windows-msvc", "--python-version=3.11"]
    subprocess.run(["uv", "pip", "install", "--quiet", *target, "distlib==0.4.0", *requirements], check=True)
    for link in PACKAGES.glob("hagicode_*.pth"):
        if (folder := link.read_text().strip()).startswith("/"):
            link.unlink()  # It is a hard link into the cache of uv.
            link.write_text(on_windows(folder))
    return wine("wine", "winecfg", "-v", "win10") or wine("wine", RUNTIME / "python.exe", "-c", LAUNCHER)


def test(*arguments: str) -> int:
    return wine("wine", RUNTIME / "python.exe", "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments)


if __name__ == "__main__":
    sys.exit({"install": install, "test": test}[sys.argv[1]](*sys.argv[2:]))
