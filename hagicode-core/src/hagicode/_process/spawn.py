"""Starts a contained child with three pipes."""

import contextlib
import errno
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import anyio
import psutil
from anyio.abc import Process

from hagicode._errors import ExecutableNotFound, InvalidOption, Unsupported
from hagicode._forks import Origin
from hagicode._options import require_folder
from hagicode._process import pipes
from hagicode._process.containment import Containment
from hagicode._process.discovery import command_line
from hagicode._process.shortage import shortage_in

PIPE_ERRORS = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)

_SUSPENDED_WITHOUT_WINDOW = 0x4 | 0x200 | 0x08000000


@contextlib.asynccontextmanager
async def spawn(
    executable: Path, arguments: Sequence[str], *, cwd: Path, env: Mapping[str, str], containment: Containment
) -> AsyncIterator[Process]:
    """On leaving, whatever still runs is killed and the pipes are closed."""
    process, origin = None, Origin()
    try:
        await containment._ready_to_spawn()
        with anyio.CancelScope(shield=True):
            process = await _open(command_line(executable, arguments, env), cwd, {**env, **containment.env})
            pipes.running.add(process)
            containment.adopt(process.pid)
            if sys.platform == "win32":
                psutil.Process(process.pid).resume()  # Started suspended, so that no child escapes the job.
        assert process is not None
        yield process
    finally:
        await containment.end(grace=0)
        if process is not None and origin.is_here:
            pipes.running.discard(process)
            with anyio.move_on_after(0.3, shield=True), contextlib.suppress(*PIPE_ERRORS):
                await process.aclose()


async def _open(argv: list[str], cwd: Path, env: dict[str, str]) -> Process:
    require_folder(cwd)
    try:
        return await anyio.open_process(
            argv,
            stdin=subprocess.PIPE,
            cwd=cwd,
            env=env,
            start_new_session=sys.platform != "win32",  # A terminal's Ctrl-C is the host's to handle.
            creationflags=_SUSPENDED_WITHOUT_WINDOW if sys.platform == "win32" else 0,
        )
    except NotImplementedError:
        raise Unsupported(
            "This event loop cannot start processes. On Windows, Jupyter and `uvicorn --reload` choose the selector "
            "loop; use the proactor loop or hagicode.sync."
        ) from None
    except ValueError as error:
        raise InvalidOption(f"The arguments for {argv[0]} are not valid: {error}.") from None
    except (OSError, RuntimeError, MemoryError) as error:
        if shortage := shortage_in(error, f"{argv[0]} cannot be started"):
            raise shortage from None
        if not isinstance(error, OSError):
            raise
        if error.filename in (cwd, str(cwd)):
            raise InvalidOption(f"The working folder {str(cwd)!r} cannot be entered: {error.strerror}.") from None
        if error.errno == errno.E2BIG:
            raise InvalidOption(f"The arguments and environment for {argv[0]} are too long; shorten them.") from None
        raise ExecutableNotFound(f"{argv[0]} cannot be started: {error.strerror}. Install it again.") from None
