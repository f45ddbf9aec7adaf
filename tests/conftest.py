import inspect
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

# `nohup` and a shell's `&` ignore these, and children would inherit that. They do not inherit a handler.
for name in ("SIGHUP", "SIGINT"):
    if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture
def reads_when_compacted(agent):
    """After a test that has a real CLI compact its conversation, the history still starts at the first prompt."""
    import hagicode.sync

    yield
    if agent.is_real:
        (saved,) = hagicode.sync.sessions(agent.name, **agent.options())
        events = hagicode.sync.history(agent.name, saved.id, **agent.options())
        first = next(event.text for event in events if event.type == "user.message")
        assert first in agent.model.requests[0].text, events
        assert [event for event in events if event.type == "notice" and event.kind == "compaction"], events


if sys.platform == "win32":
    TESTS = Path(__file__).parent
    SKIPPED = tomllib.loads((TESTS / "not_on_windows.toml").read_text("utf-8"))
    collect_ignore = [name for kind in SKIPPED.values() for name in kind.get("files", ())]

    def pytest_collection_modifyitems(items):
        for reason, kind in SKIPPED.items():
            pattern = re.compile("|".join(kind.get("tests", ["$^"])))
            for item in items:
                if pattern.search(item.nodeid) or set(item.fixturenames) & set(kind.get("fixtures", ())):
                    item.add_marker(pytest.mark.skip(reason))

    def _as_on_linux(method, **defaults):
        """For the tests' own files. The product keeps the defaults of Windows, so that relying on them shows."""

        def call(path, *arguments, **how):
            is_a_tests = Path(sys._getframe(1).f_code.co_filename).is_relative_to(TESTS)
            given = inspect.signature(method).bind(path, *arguments, **how).arguments
            missing = {name: value for name, value in defaults.items() if is_a_tests and name not in given}
            return method(path, *arguments, **how, **missing)

        return call

    Path.write_text = _as_on_linux(Path.write_text, encoding="utf-8", newline="\n")
    Path.read_text = _as_on_linux(Path.read_text, encoding="utf-8")

    @pytest.fixture(autouse=True)
    def _on_windows(tmp_path, monkeypatch):
        def link(*arguments, symlink=os.symlink, **how):
            symlink(*arguments, **how)
            if not os.path.islink(arguments[1]) and not str(arguments[1]).endswith("current"):  # That one is pytest's.
                pytest.skip("Wine 8 makes no symbolic links")

        def start(self, argv, *arguments, start=subprocess.Popen.__init__, **how):
            if isinstance(argv, list | tuple) and argv[0] == "git" and not shutil.which("git"):
                pytest.skip("There is no Git for Windows on PATH")
            start(self, argv, *arguments, **how)

        def set_variable(self, name, value, prepend=None, set_variable=pytest.MonkeyPatch.setenv):
            for name_here in [name, "USERPROFILE"] if name == "HOME" else [name]:  # Where Windows keeps the home.
                set_variable(self, name_here, value, prepend)

        monkeypatch.setattr(pytest.MonkeyPatch, "setenv", set_variable)
        monkeypatch.setattr(os, "symlink", link)
        monkeypatch.setattr(subprocess.Popen, "__init__", start)
