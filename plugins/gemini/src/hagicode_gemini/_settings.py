"""The user's settings, as Gemini finds them. It reports the files that cannot be read itself."""

import json
import os
import string
import sys
from pathlib import Path
from typing import Any

from hagicode import Options
from hagicode.plugin import Frame, as_dict, as_str
from hagicode.process import resolve_environment

_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/GeminiCli", "win32": "C:/ProgramData/gemini-cli"}
SYSTEM_FOLDER = Path(_SYSTEM_FOLDERS.get(sys.platform, "/etc/gemini-cli"))


def _read(path: Path) -> Frame:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "/*" not in text and "//" not in text.replace("://", ""):
            return as_dict(json.loads(text))
        import json5  # noqa: PLC0415  # It takes comments, but is slow.

        return as_dict(json5.loads(text))
    except (OSError, ValueError, RecursionError):
        return {}


def _value_in(value: Any, name: str) -> Any:
    for key in name.split("."):
        value = as_dict(value).get(key)
    return value


class Settings:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.env = env = resolve_environment(options.env, inherit=options.inherit_env)
        home = env.get("GEMINI_CLI_HOME") or env.get("USERPROFILE" if os.name == "nt" else "HOME")
        self.home = Path(home or os.path.expanduser("~"))
        self.folder = self.home / ".gemini"
        system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or SYSTEM_FOLDER / "settings.json")
        defaults = Path(env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.with_name("system-defaults.json"))
        self._layers = [_read(defaults), _read(self.folder / "settings.json"), _read(system)]
        self._of_the_checkout: Frame = {}
        if options.workdir != self.home.resolve() and self._is_trusted():
            self._of_the_checkout = _read(options.workdir / ".gemini/settings.json")
            self._layers.insert(2, self._of_the_checkout)

    def get(self, name: str) -> Any:
        return next(reversed(self._values(name)), None)

    def get_above_the_user(self, name: str) -> Any:
        """What the system's or a trusted checkout's settings say, which beat the user's."""
        return _value_in(self._layers[-1], name) or self.get_of_the_checkout(name)

    def get_of_the_checkout(self, name: str) -> Any:
        """None in a folder that Gemini does not trust."""
        return _value_in(self._of_the_checkout, name)

    def words(self, name: str, *, of_every_layer: bool = False) -> list[str]:
        lists = [value for value in self._values(name) if isinstance(value, list)]
        return [word for words in (lists if of_every_layer else lists[-1:]) for word in map(as_str, words) if word]

    def path(self, written: str) -> Path:
        text = string.Template(written).safe_substitute(self.env)
        return self.home / text[2:] if text[:2] in ("~", "~/", "~\\") else self._options.workdir / text

    def _values(self, name: str) -> list[Any]:
        return [value for layer in self._layers if (value := _value_in(layer, name)) is not None]

    def _is_trusted(self) -> bool:
        chosen = self._options.trust_project
        said = self.env.get("GEMINI_CLI_TRUST_WORKSPACE") if chosen is None else str(chosen).lower()
        if said == "false" or self.env.get("GEMINI_RESTRICTED_MODE") == "true":
            return False
        if said == "true" or self.get("security.folderTrust.enabled") is False:
            return True
        levels = _read(Path(self.env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or self.folder / "trustedFolders.json"))
        for name in sorted(levels, key=len, reverse=True):
            place = os.path.dirname(name) if levels[name] == "TRUST_PARENT" else name
            if "\0" not in place and self._options.workdir.is_relative_to(os.path.realpath(place)):
                return levels[name] in ("TRUST_FOLDER", "TRUST_PARENT")
        return False
