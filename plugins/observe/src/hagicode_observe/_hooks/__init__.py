"""Inspects, installs and removes hooks."""

import contextlib
import difflib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from hagicode import InvalidOption, UsageError
from hagicode_observe._errors import HookFileError
from hagicode_observe._hooks import places, storage
from hagicode_observe._hooks.json_file import JsonHooks
from hagicode_observe._hooks.places import Scope
from hagicode_observe._hooks.plugin_file import PluginFile, plugin_name
from hagicode_observe._hooks.table import HookTable, receiver_command
from hagicode_observe._hooks.toml_file import TomlHooks

_BOM = "\ufeff"


@attrs.frozen(kw_only=True)
class HookStatus:
    """The events that have the hook in `path`, and those that lack it."""

    path: Path
    present: tuple[str, ...]
    missing: tuple[str, ...]

    @property
    def installed(self) -> bool:
        return not self.missing


@attrs.frozen(kw_only=True)
class HookEdit:
    """What was done to `path`, or in a dry run would be. `diff` is a unified diff."""

    path: Path
    changed: bool
    diff: str = attrs.field(repr=False)
    backup: Path | None = None


class _HookFile:
    def __init__(
        self,
        agent: str,
        scope: Scope,
        cwd: str | os.PathLike[str] | None,
        command: str | None,
        env: Mapping[str, str] | None,
    ) -> None:
        if command is not None and not (isinstance(command, str) and command.strip() and command.isprintable()):
            raise InvalidOption(f"A hook's command is one line for the shell, not {command!r}.")
        agent, env = places.canonical(agent), os.environ if env is None else env
        self.path = places.settings_file(agent, scope, Path(cwd or ".").absolute(), env)
        line = command or receiver_command(agent)
        self.editor: HookTable | PluginFile
        match agent:
            case "claude":
                self.editor = JsonHooks(places.CLAUDE_EVENTS, line, allows_comments=False)
            case "gemini":
                name = None if command else "hagicode"  # Gemini shows it, or else the whole command, at each event.
                self.editor = JsonHooks(places.GEMINI_EVENTS, line, name, allows_comments=True)
            case "codex":
                self.editor = TomlHooks(places.CODEX_EVENTS, line)
            case _:
                self.editor, self.path = PluginFile(command), self.path / f"{plugin_name(command)}.js"
        with self.faults():
            self.archive = storage.Archive(self.path, env)
            self._stored = storage.read(self.path)
        self._bom = _BOM if self._stored and self._stored.startswith(_BOM) else ""
        self.text = self._stored and self._stored.removeprefix(_BOM)

    @contextlib.contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:
            raise HookFileError(f"{self.path} was left alone: {error}. Fix that, and try again.") from None

    def change_to(self, text: str | None, *, dry_run: bool, backup: bool) -> HookEdit:
        edit = HookEdit(path=self.path, changed=text != self.text, diff=_diff(self.path, self.text, text))
        if dry_run or not edit.changed:
            return edit
        if backup and self._stored is not None:
            edit = attrs.evolve(edit, backup=self.archive.back_up(self._stored))
        if storage.read(self.path) != self._stored:
            raise ValueError("another program is changing it")
        storage.replace(self.path, stored := None if text is None else self._bom + text)
        if storage.read(self.path) != stored:
            raise HookFileError(f"{self.path} changed again right after it was written. Check it, and try again.")
        return edit


def _diff(path: Path, before: str | None, after: str | None) -> str:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (before, after))
    lines = difflib.unified_diff(old, new, str(path), str(path))
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def inspect_hooks(
    agent: str,
    *,
    scope: Scope = "user",
    cwd: str | os.PathLike[str] | None = None,
    command: str | None = None,
    env: Mapping[str, str] | None = None,
) -> HookStatus:
    """Whether our receiver, or `command`, is installed. `env` locates the user's files; by default it is the host's."""
    file = _HookFile(agent, scope, cwd, command, env)
    with file.faults():
        missing = file.editor.missing(file.text)
    present = tuple(event for event in file.editor.events if event not in missing)
    return HookStatus(path=file.path, present=present, missing=missing)


def install_hooks(
    agent: str,
    *,
    scope: Scope = "user",
    cwd: str | os.PathLike[str] | None = None,
    command: str | None = None,
    env: Mapping[str, str] | None = None,
    dry_run: bool = False,
    backup: bool = True,
) -> HookEdit:
    """Adds our receiver, or the shell command `command`, to each event that lacks it."""
    file = _HookFile(agent, scope, cwd, command, env)
    with file.faults():
        text = file.editor.install(file.text)
        if not dry_run and text != file.text:
            new_folders = sum(not folder.exists() for folder in file.path.resolve().parents)
            file.archive.keep(command, text, storage.Receipt(file.text, new_folders))
        return file.change_to(text, dry_run=dry_run, backup=backup)


def remove_hooks(
    agent: str,
    *,
    scope: Scope = "user",
    cwd: str | os.PathLike[str] | None = None,
    command: str | None = None,
    env: Mapping[str, str] | None = None,
    dry_run: bool = False,
    backup: bool = True,
) -> HookEdit:
    """Takes our receiver, or `command`, out of every event."""
    file = _HookFile(agent, scope, cwd, command, env)
    with file.faults():
        original, new_folders = file.archive.receipt(command, file.text or "") or (file.text, 0)
        text = None if original is None else file.editor.remove(original)
        edit = file.change_to(text, dry_run=dry_run, backup=backup)
    if edit.changed and not dry_run:
        with contextlib.suppress(OSError):  # A folder that has come into use stays.
            file.archive.discard(command, file.text or "")
            for folder in file.path.resolve().parents[:new_folders]:
                folder.rmdir()
    return edit


def require_hooks(agent: str, cwd: Path, env: Mapping[str, str]) -> None:
    if not any(inspect_hooks(agent, scope=scope, cwd=cwd, env=env).installed for scope in places.scopes(agent)):
        raise UsageError(f"The mode config needs hooks. Run `hagicode hooks install {agent}`, or use the mode hybrid.")
