"""OpenCode's hooks: a plugin file that is wholly ours."""

import hashlib
import json
from importlib import resources

_HEADER = "// hagicode hooks, format 1."


def plugin_source(command: str | None) -> str:
    source = resources.files(__package__).joinpath("opencode.js").read_text(encoding="utf-8")
    return source.replace("const COMMAND = null", f"const COMMAND = {json.dumps(command)}").replace(
        'const ID = "hagicode"', f'const ID = "{plugin_name(command)}"'
    )


def plugin_name(command: str | None) -> str:
    return "hagicode" if command is None else f"hagicode-{hashlib.sha256(command.encode()).hexdigest()[:8]}"


class PluginFile:
    events = ("plugin",)

    def __init__(self, command: str | None) -> None:
        self._source = plugin_source(command)

    def missing(self, text: str | None) -> tuple[str, ...]:
        return () if text and text.startswith(_HEADER) else self.events

    def install(self, original: str | None) -> str:
        if original and self.missing(original):
            raise ValueError("it is somebody else's plugin")
        return original if original and original.replace("\r\n", "\n") == self._source else self._source

    def remove(self, original: str) -> str | None:
        return original if self.missing(original) else None
