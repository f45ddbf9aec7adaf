"""Runs any command to its end."""

import codecs
import contextlib
import inspect
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import anyio
import attrs
from anyio.abc import ByteReceiveStream, ByteSendStream

from hagicode._errors import ExecutableNotFound, InvalidOption
from hagicode._options import real_path, require_folder
from hagicode._process.containment import Containment
from hagicode._process.discovery import find_executable
from hagicode._process.environment import resolve_environment
from hagicode._process.launcher import Launcher, Spawn
from hagicode._process.scratch import make_scratch, remove_scratch
from hagicode._process.spawn import PIPE_ERRORS, spawn

StreamName = Literal["stdout", "stderr"]

_DRAIN_SECONDS = 1


@attrs.frozen(kw_only=True)
class CommandResult:
    """`completed` means exit code 0. A command that timed out has no exit code, and keeps its output so far."""

    status: Literal["completed", "failed", "timed_out"]
    exit_code: int | None
    stdout: str
    stderr: str
    seconds: float


async def run_command(
    argv: Sequence[str | os.PathLike[str]],
    *,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str | None] | None = None,
    inherit_env: bool = True,
    input: str | bytes = b"",
    timeout: float | None = None,
    on_output: Callable[[StreamName, str], object] | None = None,
    capture: bool = True,
    launcher: Launcher | None = None,
) -> CommandResult:
    """Runs `argv` without a shell. Whatever it started ends with it, also on a timeout or a cancellation.

    `on_output`, plain or async, gets the output as it comes. With `capture=False` the result holds none.
    A `launcher`, such as `hagicode_confine.launcher()`, gives what to start in the command's place.
    """
    if isinstance(argv, str) or not argv:
        raise InvalidOption("Give the command as a list: the program, then each argument.")
    program, *arguments = [os.fspath(word) for word in argv]
    if os.path.dirname(program):  # As in a shell: relative to where the command runs.
        program = os.path.join(cwd or ".", os.path.expanduser(program))
    data = input.encode(errors="replace") if isinstance(input, str) else input
    environment = resolve_environment(env or {}, inherit=inherit_env)
    executable = _locate(program, environment)
    folder = Path(cwd or ".")
    async with contextlib.AsyncExitStack() as stack:
        if launcher is not None:
            require_folder(folder)
            stack.callback(remove_scratch, scratch := make_scratch())
            inherited = environment.keys() - (env or {}).keys()
            own = Spawn(
                argv=(str(executable), *arguments),
                env=environment,
                cwd=real_path(folder),
                scratch=scratch,
                inherited=inherited,
            )
            wanted = await stack.enter_async_context(launcher(own))
            program, *arguments = wanted.argv
            executable, folder, environment = _locate(program, {}), wanted.cwd, dict(wanted.env)
        try:
            return await _run(executable, arguments, folder, environment, data, timeout, on_output, capture)
        except Exception as error:
            problem = error  # Raised outside the launcher, whose task group would wrap it.
    raise problem


def _locate(program: str, environment: Mapping[str, str]) -> Path:
    if (executable := find_executable(program, env={**resolve_environment(), **environment})) is None:
        raise ExecutableNotFound(f"{program} was not found. Install it, or give its path.")
    return executable


async def _run(
    executable: Path,
    arguments: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    data: bytes,
    timeout: float | None,
    on_output: Callable[[StreamName, str], object] | None,
    capture: bool,
) -> CommandResult:
    output: dict[StreamName, list[str]] = {"stdout": [], "stderr": []}
    problems: list[Exception] = []
    reading: set[anyio.CancelScope] = set()

    async def read(name: StreamName, stream: ByteReceiveStream) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        data = b"-"
        while data:
            data = b""
            # Once the tree is gone, only a process that escaped it can hold the pipe open.
            with anyio.move_on_after(_DRAIN_SECONDS if ended else None) as scope, contextlib.suppress(*PIPE_ERRORS):
                reading.add(scope)
                data = await stream.receive()
            reading.discard(scope)
            if text := decoder.decode(data, final=not data):
                if capture:
                    output[name].append(text)
                try:
                    if on_output and inspect.isawaitable(pending := on_output(name, text)):
                        await pending
                except Exception as error:
                    problems.append(error)
                    tasks.cancel_scope.cancel()

    started, exit_code, ended = time.monotonic(), None, False
    containment = Containment()
    async with (
        spawn(executable, arguments, cwd=cwd, env=environment, containment=containment) as process,
        anyio.create_task_group() as tasks,
    ):
        assert process.stdin and process.stdout and process.stderr
        tasks.start_soon(_write, process.stdin, data)
        tasks.start_soon(read, "stdout", process.stdout)
        tasks.start_soon(read, "stderr", process.stderr)
        with anyio.move_on_after(timeout):
            exit_code = await process.wait()
        await containment.end()
        ended = True
        for scope in reading:
            scope.deadline = anyio.current_time() + _DRAIN_SECONDS
    if problems:
        raise problems[0]
    return CommandResult(
        status="timed_out" if exit_code is None else "failed" if exit_code else "completed",
        exit_code=exit_code,
        stdout="".join(output["stdout"]),
        stderr="".join(output["stderr"]),
        seconds=time.monotonic() - started,
    )


async def _write(stdin: ByteSendStream, data: bytes) -> None:
    with contextlib.suppress(*PIPE_ERRORS):
        if data:
            await stdin.send(data)
        await stdin.aclose()


async def read_version(
    argv: Sequence[str | os.PathLike[str]],
    *,
    env: Mapping[str, str | None] | None = None,
    inherit_env: bool = True,
    timeout: float = 30,
) -> str | None:
    """The first version number that a command such as `claude --version` prints, if it succeeds."""
    return version_in(await run_command(argv, env=env, inherit_env=inherit_env, timeout=timeout))


def version_in(result: CommandResult) -> str | None:
    found = re.search(r"\d+\.\d+(?:\.\d+)*(?:-?(?:rc|alpha|beta|dev)\.?\d*)?", f"{result.stdout}\n{result.stderr}")
    return found[0] if found and result.status == "completed" else None
