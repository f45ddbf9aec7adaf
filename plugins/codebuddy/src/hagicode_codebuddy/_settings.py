"""Reads the settings that CodeBuddy will load, and makes those that we add with `--settings`."""

import contextlib
import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from hagicode.plugin import Frame, as_dict, as_str
from hagicode_codebuddy._options import CodeBuddyOptions

_KEY, _ENDPOINT = "CODEBUDDY_API_KEY", "CODEBUDDY_BASE_URL"
_LOGIN = (_KEY, _ENDPOINT, "CODEBUDDY_AUTH_TOKEN")
# A rule also covers the tools that have its name as an alias. A hook could ask too, but would override deny rules.
_ACTING = ["Bash", "PowerShell", "Edit", "Write", "WebFetch", "WebSearch", "DeferExecuteTool", "mcp__*"]
_READING = ["Read", "Glob", "Grep"]
NO_SANDBOX = '--settings={"sandbox":{"enabled":false}}'


def loaded_settings(options: CodeBuddyOptions) -> list[Frame]:
    """From the weakest to the strongest. What cannot be read is left out, as CodeBuddy leaves it out."""
    home = _variable(options, "HOME") or os.path.expanduser("~")
    paths = [Path(_variable(options, "CODEBUDDY_CONFIG_DIR") or Path(home, ".codebuddy"), "settings.json")]
    if options.trust_project is not False:
        folder = _variable(options, "CODEBUDDY_PROJECT_CONFIG_DIR") or ".codebuddy"
        paths += [Path(folder, "settings.json"), Path(folder, "settings.local.json")]
    return [*(_read(options.workdir / path) for path in paths), _callers_settings(options)]


def rules_in(settings: list[Frame], verdict: str) -> list[str]:
    lists = [as_dict(layer.get("permissions")).get(verdict) for layer in settings]
    return [rule for rules in lists if isinstance(rules, list) for rule in map(as_str, rules) if rule]


def added_settings(options: CodeBuddyOptions) -> Frame:
    """Empty if we need none. Only the last `--settings` counts, and a key in it hides the user's of that name."""
    layers, added = loaded_settings(options), {}
    # The caller's own mode beats `permissions`, which our rules would undo.
    if options.must_ask and (options.ask_always or options.config.get("mode", options.mode) in (None, "default")):
        ask = [*rules_in(layers[-1:], "ask"), *_ACTING, *(_READING if options.ask_always else [])]
        allow = rules_in(layers[-1:], "allow")  # Copied here, a checkout's would count as the caller's.
        added["permissions"] = {**_strongest(layers, "permissions"), "allow": allow, "ask": ask}
    has_own_login = options.auth_token or any(map(options.env.get, _LOGIN))
    if has_own_login and any(name in as_dict(layer.get("env")) for layer in layers for name in _LOGIN):
        # Those beat the process's variables, and would send one's key to the other's endpoint.
        own = as_dict(layers[-1].get("env"))
        login = {name: own.get(name) or _variable(options, name) or "" for name in _LOGIN}
        added["env"] = {**_strongest(layers, "env"), **login, _KEY: options.auth_token or login[_KEY]}
    if NO_SANDBOX in options.extra_args:
        added["sandbox"] = {"enabled": False}
    return {**layers[-1], **added} if added else {}


def settings_with(variables: dict[str, str], options: CodeBuddyOptions) -> Frame:
    """The caller's settings, and `variables` in them: there the user's and the checkout's cannot replace these."""
    layers = loaded_settings(options)
    return {**layers[-1], "env": {**_strongest(layers, "env"), **variables}}


def before_each_command(options: CodeBuddyOptions) -> str:
    """Shell code that keeps the key from commands. It takes the place of the user's own, so it runs that first."""
    theirs = shlex.quote(_variable(options, "CODEBUDDY_ENV_FILE") or "")
    return f"if [ -f {theirs} ]; then . {theirs}; fi\nunset {_KEY}\n"


def _strongest(layers: list[Frame], key: str) -> Frame:
    return next((as_dict(layer[key]) for layer in reversed(layers) if key in layer), {})


def _variable(options: CodeBuddyOptions, name: str) -> str | None:
    return options.env.get(name, os.environ.get(name) if options.inherit_env else None)


def _callers_settings(options: CodeBuddyOptions) -> Frame:
    *_, given = "{}", *_values_of("--settings", list(options.extra_args))
    return _parse(given) if given.lstrip().startswith("{") else _read(options.workdir / given)


def _values_of(flag: str, arguments: list[str]) -> Iterator[str]:
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if before == flag or argument.startswith(f"{flag}="):
            yield argument.removeprefix(f"{flag}=")


def _read(path: Path) -> Frame:
    try:
        return _parse(path.read_text(encoding="utf-8-sig", errors="replace")) if path.is_file() else {}
    except OSError:
        return {}


def _parse(text: str) -> Frame:
    with contextlib.suppress(ValueError, RecursionError):
        return as_dict(json.loads(text))
    import json5  # noqa: PLC0415 - it is slow, and only a file with comments needs it.

    with contextlib.suppress(ValueError, RecursionError):
        return as_dict(json5.loads(text))
    return {}
