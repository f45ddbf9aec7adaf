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
                if pattern.search(item.nodeid):
                    item.add_marker(pytest.mark.skip(reason))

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

        def set_variable(self, name, value, *more, set_variable=pytest.MonkeyPatch.setenv):
            for name_here in [name, "USERPROFILE"] if name == "HOME" else [name]:  # Where Windows keeps the home.
                set_variable(self, name_here, value, *more)

        monkeypatch.setattr(pytest.MonkeyPatch, "setenv", set_variable)
        monkeypatch.setattr(os, "symlink", link)
        monkeypatch.setattr(subprocess.Popen, "__init__", start)
