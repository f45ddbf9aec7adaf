"""Programs that start the command which their arguments name."""

import re
from collections.abc import Sequence

import attrs

from hagicode_policy._patterns.commands import UNKNOWN, base_name
from hagicode_policy._shell.flags import Arguments, Flags, UnknownFlag

_PREFIXES = {
    name: Flags(flags, come_first=True)
    for name, flags in {
        "builtin": "",
        "busybox": "",
        "command": "-p -v -V",
        "doas": "-n -u:",
        "env": "-i -v -u: --ignore-environment --unset:",
        "exec": "-c -l -a:",
        "ionice": "-t -c: -n:",
        "nice": "-# -n: --adjustment:",
        "nohup": "",
        "setsid": "-c -f -w --fork --wait",
        "stdbuf": "-e: -i: -o:",
        "sudo": "-A -b -E -H -k -n -P -S -g: -p: -u: --preserve-env --non-interactive --group: --user:",
        "time": "-p -v -f:",
        "timeout": "-v -k: -s: --foreground --preserve-status --kill-after: --signal:",
        "xargs": "-0 -r -t -x -d: -E: -I: -L: -n: -P: -s: --null --no-run-if-empty --max-args: --max-procs:",
    }.items()
}
_SHELLS = {"sh", "bash", "dash", "ash", "ksh", "zsh"}
_SHELL_FLAGS = Flags("-c -e -f -i -l -n -u -v -x -E -o: --login --noprofile --norc --version", come_first=True)
# These run commands too, by rules of their own.
_OPAQUE = {"alias", "chroot", "compgen", "fc", "fish", "flock", "parallel", "pwsh", "script", "strace", "su", "watch"}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
ANYTHING = (UNKNOWN,)


@attrs.frozen
class Launch:
    """`scripts` are command lines, and `file` is a script's file with its arguments."""

    commands: Sequence[Sequence[str]] = ()
    scripts: Sequence[str] = ()
    file: Sequence[str] = ()
    assigns: bool = False


def launched_by(words: Sequence[str]) -> Launch | None:
    program, arguments = base_name(words[0]), words[1:]
    try:
        if program in _PREFIXES:
            return _after_prefix(program, arguments)
        if program in _SHELLS:
            return _in_shell(_SHELL_FLAGS.split(arguments))
    except UnknownFlag:
        return Launch([ANYTHING])
    match program:
        case "eval":
            return _script(" ".join(arguments[arguments[:1] == ["--"] :]))
        case "trap":
            return _script(next((word for word in arguments if not word.startswith("-")), ""))
        case "source" | ".":
            return _script_file(arguments)
        case "find":
            return Launch(_find_actions(arguments))
    return Launch([ANYTHING]) if program in _OPAQUE else None


def _after_prefix(program: str, arguments: Sequence[str]) -> Launch | None:
    found = _PREFIXES[program].split(arguments)
    if program == "command" and found.has("-v", "-V"):
        return None
    words = found.operands[program == "timeout" :]
    start = 0
    while program in ("env", "sudo", "time") and start < len(words) and ("=" in words[start] or words[start] == "-"):
        start += 1
    command = words[start:]
    if program == "xargs":
        marks = found.values("-I")
        command = [_up_to(word, marks) for word in command or ["echo"]] + [UNKNOWN] * (not marks)
    # An expansion before the command may be several words, or none.
    is_shifted = any(UNKNOWN in word for word in arguments[: len(arguments) - len(words) + start])
    return Launch([*[command] * bool(command), *[ANYTHING] * is_shifted], assigns=start > 0)


def _up_to(word: str, marks: Sequence[str]) -> str:
    starts = [word.index(mark) for mark in marks if mark in word]
    return word[: min(starts)] + UNKNOWN if starts else word


def _in_shell(found: Arguments) -> Launch | None:
    if found.has("--version"):
        return None
    if any(UNKNOWN in value for _, value in found.options) or found.operands[:1] == ["-"]:
        return Launch([ANYTHING])
    return _script(found.operands[0]) if found.has("-c") and found.operands else _script_file(found.operands)


def _script(text: str) -> Launch:
    """An expansion in it may hold further commands."""
    known, is_open, _ = text.partition(UNKNOWN)
    return Launch([ANYTHING], [f"{known}$_"]) if is_open else Launch(scripts=[text])


def _script_file(arguments: Sequence[str]) -> Launch:
    """A file is a program like any other. Commands from a pipe are part of the line, and cannot be seen."""
    is_a_file = arguments and not re.search(rf"{UNKNOWN}|^[-+]|^/(dev|proc)/", arguments[0])
    return Launch(file=arguments) if is_a_file else Launch([ANYTHING])


def _find_actions(arguments: Sequence[str]) -> list[Sequence[str]]:
    commands: list[Sequence[str]] = []
    rest = iter(arguments)
    for word in rest:
        if word in _FIND_ACTIONS:
            command: list[str] = []
            for part in rest:
                if part == ";" or (part == "+" and command[-1:] == [UNKNOWN]):
                    break
                command.append(_up_to(part, ["{}"]))
            commands.append(command or ANYTHING)
    # An expansion may be an action, or end one. A glob would need a file with such a name.
    is_open = any(word.endswith(UNKNOWN) and word[:-1] in ("", "-") and type(word) is str for word in arguments)
    return commands + [ANYTHING] * is_open
