"""One sandbox, from the first look at the workspace to the last placeholder's removal."""

import contextlib
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import anyio
import attrs

from hagicode import InvalidOption, Provider, Unsupported
from hagicode.plugin import Spawn, guarded_names
from hagicode_confine import _seccomp
from hagicode_confine._bridge import Bridge
from hagicode_confine._guards import Guards
from hagicode_confine._hosts import AllowList
from hagicode_confine._layout import CERTIFICATE_VARIABLES, Layout, absolute, granted_paths
from hagicode_confine._paths import identity
from hagicode_confine._placeholders import Placeholders, blank_content
from hagicode_confine._probe import ISOLATION, probe_outside
from hagicode_confine._store import home_of, store_of
from hagicode_confine._system import inner_ids, listening_sockets, show_system
from hagicode_confine._toolchains import Toolchains
from hagicode_confine._view import View

# Bubblewrap reads the filter from a descriptor. It must outlast a SIGTERM, so that the command has time to end.
_STARTER = 'trap "" TERM; exec "$@" 3<"$0"'
_INIT, _CONTROL = "/.hagicode/init.py", "/.hagicode/control"
_MOST_ARGUMENTS = 8900  # Bubblewrap takes 9000.
_MOST_NAMED = 5


class Sandbox:
    def __init__(self, spawn: Spawn, layout: Layout, provider: Provider | None, warn: Callable[[str], object]) -> None:
        self._spawn, self._layout, self._provider, self._warn = spawn, layout, provider, warn
        self._workspace = os.path.realpath(spawn.cwd)
        self._placeholders = Placeholders(self._workspace)
        self._mounted: dict[str, tuple[int, int] | None] = {}

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Spawn]:
        # In the scratch folder, so that it is removed also after a killed host.
        self._private = Path(tempfile.mkdtemp(prefix="confine-", dir=self._spawn.scratch)).resolve()
        try:
            try:
                argv, expected = await anyio.to_thread.run_sync(self._build)
            except OSError as error:
                raise Unsupported(f"The sandbox cannot be set up: {error}.") from None
            bridge = Bridge(self._spawn, AllowList(self._layout.hosts), self._warn)
            async with bridge.open(self._private / "control", expected):
                yield attrs.evolve(self._spawn, argv=argv, env={}, inherited=())
        finally:
            with anyio.CancelScope(shield=True):
                self._report_links(await anyio.to_thread.run_sync(self._placeholders.leave))
            shutil.rmtree(self._private, ignore_errors=True)

    async def inspect(self) -> None:
        """Undoes, or warns of, what mounts cannot prevent."""
        self._report_links(await anyio.to_thread.run_sync(self._placeholders.restore_links))
        if replaced := [path for path, known in self._mounted.items() if identity(path) != known]:
            self._mounted = {path: known for path, known in self._mounted.items() if path not in replaced}
            self._warn(
                f"Replaced or removed from outside, and so unprotected until the next start: {self._named(replaced)}."
            )
        if fresh := await anyio.to_thread.run_sync(self._guards.newcomers, abandon_on_cancel=True):
            self._warn(
                f"New files that can run code later: {self._named(fresh)}. Read them before you work in that folder."
            )

    def _report_links(self, restored: Sequence[str]) -> None:
        if restored:
            self._warn(
                f"Protected links were changed, and have been put back: {self._named(restored)}. "
                "What stood there is now beside each, as NAME-refused-*."
            )

    def _named(self, paths: Sequence[str]) -> str:
        names = [repr(os.path.relpath(path, self._workspace)) for path in paths[:_MOST_NAMED]]
        return ", ".join(names) + (" and more" if len(paths) > _MOST_NAMED else "")

    def _build(self) -> tuple[list[str], dict[str, tuple[int, int]]]:
        layout, spawn, private = self._layout, self._spawn, self._private
        read, write = granted_paths(layout, self._workspace)
        writable = [self._workspace, layout.private_home, os.path.realpath(spawn.scratch), *write]
        if problem := (found := probe_outside(writable)).problem:
            raise Unsupported(problem)
        stores = [layout.store, store_of(os.environ)]
        homes = [layout.user_home, home_of(os.environ)]
        view = View(writable, [*homes, *stores])
        python = os.path.realpath(sys.executable)
        self._show_programs(view, python)
        for home in homes:
            view.hide(home)
        for path in (*layout.read, *layout.write, spawn.scratch):
            view.keep_links(absolute(path, self._workspace))
        for path in read:
            view.show(path)
        for store in filter(os.path.isdir, stores):
            view.hide(store)
        special = self._guard_workspace(view, write)
        self._cover_sockets(view, {*special, *listening_sockets()} - {*read, *write})
        view.show(str(private))
        view.show(_INIT, str(Path(__file__).with_name("_init.py")))
        view.show(_CONTROL, str(private / "control"))
        if os.path.isabs(temporary := spawn.env.get("TMPDIR", "")):
            view.add_temporary(os.path.realpath(temporary))
        mounts, expected = view.arguments()
        if len(mounts) > _MOST_ARGUMENTS:
            raise InvalidOption("The workspace holds more files to protect than bubblewrap can mount. Use a subfolder.")
        (private / "filter").write_bytes(_seccomp.program())
        uid, gid = map(str, inner_ids())
        return [
            *("/bin/sh", "-c", _STARTER, str(private / "filter"), str(found.bubblewrap), *ISOLATION),
            *("--seccomp", "3", "--as-pid-1", "--uid", uid, "--gid", gid, *mounts, "--chdir", self._workspace),
            *("--", python, "-I", "-S", _INIT, _CONTROL),
        ], expected

    def _show_programs(self, view: View, python: str) -> None:
        env = self._spawn.env
        user = re.sub(r"[^\w.-]", "", env.get("USER", "")) or "agent"
        show_system(
            view, self._private, self._layout.private_home, user, self._provider.name if self._provider else None
        )
        toolchains = Toolchains(view, env)
        toolchains.add_program(python)
        toolchains.add_search_path()
        for command in (self._spawn.argv, *self._spawn.helpers):
            toolchains.add_command(command)
        for name in CERTIFICATE_VARIABLES:
            if os.path.isabs(path := env.get(name, "")):
                view.offer(path)

    def _guard_workspace(self, view: View, write: Sequence[str]) -> list[str]:
        """Gives the sockets that it has come across."""
        with self._placeholders.entering():
            names = guarded_names(self._provider)
            self._guards = guards = Guards(self._workspace, write, self._layout.private_home, names)
            for name in self._provider.footprint.placeholders if self._provider else ():
                guards.supply(name)
            held = [*guards.present, *self._placeholders.make(guards.absent, guards.links, guards.repository)]
        for path in held:
            view.show(path)
        self._mounted = {path: identity(path) for path in held}
        repository = guards.repository
        if repository and repository.top == self._workspace and repository.is_vouched_for(view.writable):
            view.offer(repository.common)
        return [*guards.special, *held]

    def _cover_sockets(self, view: View, paths: set[str]) -> None:
        for path in filter(view.shows, paths):
            with contextlib.suppress(OSError):
                if stat.S_ISSOCK(mode := os.lstat(path).st_mode) or stat.S_ISFIFO(mode):
                    blank = self._private / f"blank-{len(content := blank_content(path))}"
                    blank.write_bytes(content)
                    view.show(path, str(blank))
