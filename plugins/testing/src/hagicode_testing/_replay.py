"""Puts a transcript in the place of the CLI."""

import contextlib
import copy
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import attrs

from hagicode import Options, Provider, UnknownProvider
from hagicode.plugin import Command, Failure, hookimpl, load_provider
from hagicode_testing._transcript import Entry, places, read_transcript

_PLAYER = str(Path(__file__).with_name("_player.py"))
_HTTP_PLAYER = str(Path(__file__).with_name("_http_player.py"))


def _callers_words(options: Options) -> list[str]:
    """An argument or field that holds one of these was added by the caller, not by a release."""
    fields = [field for field in attrs.fields(type(options)) if field.name not in ("cwd", "executable", "env")]
    chosen = [(field.name, value) for field in fields if (value := getattr(options, field.name)) != field.default]
    words = [word for _, value in chosen for word in (value if isinstance(value, tuple | dict) else [value])]
    # An option that travels in a file leaves only its name, as in --append-system-prompt-file.
    names = [name.replace("_", mark) for name, value in chosen if value for mark in "_-" if "_" in name]
    return [word for word in [*words, *names] if isinstance(word, str) and word]


class Replay:
    """A plugin, for `plugins=`: each process that a session starts plays the next one of the transcript.

    Use it as a context manager. Leaving it raises `AssertionError` if the host did anything else than was recorded.
    Unless `exact`, a later release of the provider may add arguments and fields of its own, and upgrade the recording.

    `chunk` writes the output that many bytes at a time. `strangers` are frames sent before every recorded one.
    A `fault` makes the CLI die or hang instead of sending the first frame that contains the text `fault_at`.
    An HTTP server can also drop its event stream there.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        chunk: int | None = None,
        strangers: Sequence[Any] = (),
        fault: Literal["die", "hang", "drop"] | None = None,
        fault_at: str = "",
        exact: bool = False,
    ) -> None:
        self._path, (self._provider, self._processes) = path, read_transcript(path)
        self._how = {"chunk": chunk, "strangers": list(strangers), "fault": fault, "fault_at": fault_at}
        self._exact = exact
        self._started = self._served = 0
        self._servers: list[subprocess.Popen[str]] = []
        self._folder = tempfile.TemporaryDirectory(prefix="hagicode-replay-")
        self._report, self._learnt = Path(self._folder.name, "report"), Path(self._folder.name, "learnt")

    @hookimpl(wrapper=True)
    def build_command(
        self, options: Options, scratch: Path, provider: Provider
    ) -> Generator[None, Command | None, Command | None]:
        command = yield
        if command is None:
            return None
        entries = self._upgraded(self._started, provider) if self._started < len(self._processes) else None
        job = self._job(entries, options, scratch, framing=provider.framing)
        player = _HTTP_PLAYER if provider.framing == "text" else _PLAYER
        return attrs.evolve(
            command,
            executable=sys.executable,
            args=["-I", "-S", player, str(scratch / "replay.json"), *command.args],
            files={**command.files, "replay.json": job},
        )

    def serve(self, cwd: str | os.PathLike[str] = ".", home: str | os.PathLike[str] = "~") -> str:
        """Plays the next process as an HTTP server that is already running, and gives the URL to attach to.

        `cwd` is the folder of the session that will attach, and `home` is the server's.
        """
        number = max(self._started, self._served)
        if number >= len(self._processes):
            raise AssertionError(f"{self._path} has only {len(self._processes)} processes.")
        self._served = number + 1
        folder = Path(self._folder.name)
        path = folder / f"server-{number}.json"
        options = Options(cwd=os.fspath(cwd), env={"HOME": os.path.expanduser(home)})
        entries = self._processes[number]
        with contextlib.suppress(UnknownProvider):  # One that is given in `plugins=` is not known by its name.
            entries = self._upgraded(number, load_provider(self._provider)[0])
        path.write_text(self._job(entries, options, folder, attached=True))
        argv = [sys.executable, "-I", "-S", _HTTP_PLAYER, str(path)]
        server = subprocess.Popen(argv, cwd=options.workdir, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._servers.append(server)
        assert server.stdout is not None
        return str(server.stdout.readline().strip())

    def _upgraded(self, number: int, provider: Provider) -> list[Entry]:
        if self._exact or not provider.upgrade_recording:
            return self._processes[number]
        return provider.upgrade_recording(copy.deepcopy(self._processes[number]))

    def _job(
        self,
        entries: list[Entry] | None,
        options: Options,
        scratch: Path,
        framing: str = "text",
        attached: bool = False,
    ) -> str:
        files = {"report": str(self._report), "learnt": str(self._learnt)}
        given = None if self._exact else _callers_words(options)
        matching = {"entries": entries, "names": self._names(options, scratch), "given": given}
        return json.dumps({**self._how, **files, **matching, "framing": framing, "attached": attached})

    @hookimpl
    def tap_wire(self) -> None:
        """Called once for each process that really starts."""
        self._started += 1
        if self._started > len(self._processes):
            raise Failure("protocol", f"{self._path} has only {len(self._processes)} processes")

    def _names(self, options: Options, scratch: Path) -> dict[str, str]:
        env = {name: value for name, value in options.env.items() if value is not None}
        learnt = json.loads(self._learnt.read_text() or "{}") if self._learnt.exists() else {}
        home = {"HOME": os.path.expanduser("~")} if options.inherit_env else {}
        return {**places(options.workdir, scratch, home | env), **learnt}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *exception: object) -> None:
        for server in self._servers:
            server.communicate()  # It ends with its stdin.
        report = self._report.read_text(encoding="utf-8") if self._report.exists() else ""
        self._folder.cleanup()
        if report:
            raise AssertionError(f"Replay of {self._path}: {report}")
        if exception_type is None and not self._how["fault"] and self._started != len(self._processes):
            raise AssertionError(f"{self._path} has {len(self._processes)} processes, but {self._started} started.")
