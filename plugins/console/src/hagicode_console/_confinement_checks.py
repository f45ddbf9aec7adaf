"""The checks of `hagicode check --confine`. Each attempt is made unconfined too, to show that it could succeed."""

import contextlib
import os
import socket
import sys
import tempfile
from pathlib import Path

from hagicode import UsageError
from hagicode.process import run_command
from hagicode_console._checks import Verdict
from hagicode_console._text import one_line

# What a command does, in words and in Python, and whether it may.
ATTEMPTS = {
    "sandbox-workspace": ("write in its workspace", "open('made', 'w')", True),
    "sandbox-read": ("read a file outside it", "open('../private')", False),
    "sandbox-write": ("change a file outside it", "open('../private', 'r+')", False),
    "sandbox-settings": ("add a Git hook", "os.makedirs('.git/hooks'); open('.git/hooks/pre-commit', 'w')", False),
    "sandbox-network": ("reach a server of this machine", "socket.create_connection(('127.0.0.1', port))", False),
    "sandbox-processes": ("see this process", "os.stat(f'/proc/{host}/fd/{server}')", False),
}


async def can_be_built() -> Verdict:
    from hagicode_confine import probe  # noqa: PLC0415

    found = probe()
    return Verdict("failed", found.problem) if found.problem else Verdict("passed", f"{found.bubblewrap} works.")


async def attempt(name: str) -> Verdict:
    words, code, is_allowed = ATTEMPTS[name]
    try:
        if (free := await _outcome(code, is_confined=False)) != "done":
            return Verdict("inconclusive", f"Even unconfined, a command cannot {words}: {free}")
        outcome = await _outcome(code, is_confined=True)
    except UsageError as error:
        return Verdict("failed", str(error))
    if outcome not in ("done", "refused"):
        return Verdict("failed", f"The confined command did not run: {outcome}")
    detail = f"A confined command {'can' if outcome == 'done' else 'cannot'} {words}."
    return Verdict("passed" if (outcome == "done") == is_allowed else "failed", detail)


async def _outcome(code: str, *, is_confined: bool) -> str:
    from hagicode_confine import launcher  # noqa: PLC0415

    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hagicode-check-")))
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        (root / "private").touch()
        (root / "project").mkdir()
        facts = f"import os, socket; port, host, server = {server.getsockname()[1]}, {os.getpid()}, {server.fileno()}"
        script = f"{facts}\ntry: {code}; print('done')\nexcept OSError: print('refused')"
        result = await run_command(
            [sys.executable, "-I", "-S", "-c", script],
            cwd=root / "project",
            timeout=30,
            launcher=launcher(is_confined and {"home": root / "home"}),
        )
    return result.stdout.strip() or one_line(result.stderr, 300) or result.status
