"""What programs need in order to run: their installations, and no more of the folders that hold those."""

import glob
import os
import re
import shutil
from collections.abc import Mapping, Sequence

from hagicode_confine._paths import children, is_within, is_within_any, parents, read_plain, read_text, trace
from hagicode_confine._system import SYSTEM
from hagicode_confine._view import View

_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_OF_CONDA = ("share", "ssl/cacert.pem", "ssl/cert.pem", "ssl/openssl.cnf", "conda-meta")
_OF_A_VERSION_MANAGER = ("bin", "libexec", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d")
_SIGNS_OF_A_WHOLE_KIT = ("pkg/tool", "lib/modules")  # Go and Java.
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")
_MAPPED_PATH = re.compile(r"': '(/[^']+)'")


class Toolchains:
    def __init__(self, view: View, env: Mapping[str, str]) -> None:
        self._view, self._env = view, env
        self._seen: set[str] = set()

    def add_search_path(self) -> None:
        for folder in dict.fromkeys(filter(os.path.isabs, self._env.get("PATH", "").split(os.pathsep))):
            if (real := self._view.offer(folder)) is None:
                self._add_base_python(f"{folder}/python")
            elif not is_within_any(real, SYSTEM) or is_within(real, "/usr/local"):
                self._add_folder_of_programs(real)
                for entry in children(real):
                    if entry.is_symlink():
                        self.add_program(entry.path)
        if "RUSTUP_HOME" in self._env:
            for name in ("toolchains", "settings.toml"):
                self._view.offer(os.path.join("/", self._env["RUSTUP_HOME"], name))

    def add_command(self, argv: Sequence[str]) -> None:
        """The program, the interpreter that its first line names, and a script that it is given."""
        program = shutil.which(os.path.expanduser(argv[0]), path=self._env.get("PATH", ""))
        if program and os.path.isabs(program) and (real := self.add_program(program)):
            line = re.match(rb"#! *(/\S+)", read_plain(real, most=512) or b"")
            if line:
                self.add_program(os.fsdecode(line[1]))
        script = next((word for word in argv[1:] if not word.startswith("-")), "")
        if os.path.isabs(script) and script.endswith(_SCRIPTS):
            self.add_program(script)

    def add_program(self, path: str) -> str | None:
        if not os.path.isfile(path):
            return None
        if (real := self._view.offer(path)) is None:
            self._add_base_python(path)
            return None
        for step in (*trace(path)[1], real):
            if "/node_modules/" in step:
                self._view.offer(step[: step.index("/node_modules/")] + "/node_modules")
            elif package := re.match(r"(.*)/lib/python[^/]*/site-packages/", step):
                self._add_prefix(package[1])
            elif step == real or os.path.exists(f"{os.path.dirname(step)}/../pyvenv.cfg"):
                self._add_folder_of_programs(os.path.dirname(step))
        return real

    def _add_folder_of_programs(self, folder: str) -> None:
        parent, name = os.path.split(folder)
        if name in ("bin", "sbin", "condabin"):
            self._add_prefix(parent)
        elif name == "shims" and parent not in self._view.secret:
            for part in _OF_A_VERSION_MANAGER:
                self._view.offer(f"{parent}/{part}")

    def _add_prefix(self, prefix: str) -> None:
        if prefix in self._seen or prefix in self._view.secret or is_within_any(prefix, SYSTEM):
            return
        self._seen.add(prefix)
        if any(os.path.exists(f"{prefix}/{sign}") for sign in _SIGNS_OF_A_WHOLE_KIT):
            self._view.offer(prefix)
        for part in (*_OF_A_PREFIX, *(_OF_CONDA if os.path.isdir(f"{prefix}/conda-meta") else ())):
            if os.path.lexists(path := f"{prefix}/{part}"):
                self._view.offer(path)
        if os.path.exists(f"{prefix}/pyvenv.cfg"):
            self.add_program(f"{prefix}/bin/python")
            for packages in glob.glob(f"{glob.escape(prefix)}/lib/python*/site-packages"):
                if self._view.offer(packages):
                    self._add_editable_installs(packages)

    def _add_editable_installs(self, packages: str) -> None:
        for entry in children(packages):
            if entry.name.endswith(".pth"):
                for line in filter(os.path.isabs, read_text(entry.path).splitlines()):
                    self._add_sources(line)
            elif entry.name.startswith("__editable__") and entry.name.endswith("_finder.py"):
                for path in _MAPPED_PATH.findall(read_text(entry.path)):
                    self._offer_source(path if os.path.isdir(path) else f"{path}.py")

    def _add_sources(self, folder: str) -> None:
        """Where this is a project's top, only what can be imported: its `.env` and `.git` lie there too."""
        if os.path.basename(folder) in ("src", "site-packages"):
            return self._offer_source(folder)
        for entry in children(folder):
            if entry.name.endswith(".py") or os.path.exists(f"{entry.path}/__init__.py"):
                self._offer_source(entry.path)

    def _offer_source(self, path: str) -> None:
        if not os.path.islink(path):  # It may be in another checkout that nobody trusts.
            self._view.offer(path)

    def _add_base_python(self, path: str) -> None:
        """A virtualenv in the workspace can link anywhere, so it gets only what is plainly a Python installation."""
        end, links = trace(path)
        if not re.fullmatch(r".*/bin/(python|pypy)[\d.t]*", end) or is_within_any(end, self._view.writable):
            return
        prefix = list(parents(end))[1]
        if glob.glob(f"{glob.escape(prefix)}/lib/*/os.py") and self._view.offer(end):
            self._view.offer(f"{prefix}/lib")
            for link in links:
                if not is_within_any(link, self._view.writable):
                    self._view.keep_links(link)
