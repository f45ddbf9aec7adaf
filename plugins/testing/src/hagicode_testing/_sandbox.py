"""A throwaway home and an empty environment for one CLI."""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hagicode import Provider, Unsupported
from hagicode.plugin import Offline, load_provider

_WINDOWS_NEEDS = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "PATH")


class Sandbox:
    """Sets up `provider`'s CLI under `root` to talk to the scripted model at `model_url`, and to nothing of the user's.

    This is no security boundary: the CLI still runs as the user. `hagicode_testing.isolate` takes the network away.
    """

    def __init__(self, provider: str | Provider, root: str | os.PathLike[str], model_url: str) -> None:
        self.provider = load_provider(provider)[0] if isinstance(provider, str) else provider
        if self.provider.offline is None:
            raise Unsupported(
                f"{self.provider.name} does not say how to reach a scripted model, so it cannot run offline."
            )
        self._model_address = urlsplit(model_url).netloc
        self.home = Path(root).resolve() / "home"
        self.project = self.home / "project"
        self.offline: Offline = self.provider.offline(model_url, self.home)
        scratch = self.home.with_name("tmp")
        for folder in (self.project, scratch):
            folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.offline.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content, encoding="utf-8")
        self.env = {"HOME": str(self.home), "TMPDIR": str(scratch), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        if sys.platform == "win32":
            self.env |= {name: os.environ[name] for name in _WINDOWS_NEEDS if name in os.environ}
            self.env |= {"USERPROFILE": str(self.home), "TEMP": str(scratch), "TMP": str(scratch)}
        else:
            self.env |= {"SHELL": "/bin/bash", "PATH": "/usr/bin:/bin"}
        self.env |= self.offline.env

    def options(self, executable: str | os.PathLike[str], **overrides: Any) -> dict[str, Any]:
        """Keywords for `hagicode.run` and the like. The folder of `executable` comes first on the CLI's PATH."""
        path = os.pathsep.join([str(Path(executable).parent), self.env.get("PATH", "")])
        env = {**self.env, "PATH": path, **overrides.pop("env", {})}
        base = {"executable": str(executable), "cwd": str(self.project), "inherit_env": False}
        return {**base, **self.offline.options, **overrides, "env": env}

    def confinement(self) -> dict[str, Any]:
        """A value for `confine=` under which the CLI keeps this home, and reaches the scripted model."""
        return {"home": str(self.home), "hosts": [self._model_address]}
