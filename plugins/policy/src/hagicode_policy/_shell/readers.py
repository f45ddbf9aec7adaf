"""Programs that only read, with the options under which that is so."""

import re
from collections.abc import Sequence

import attrs

from hagicode_policy._shell.flags import Arguments, Flags, UnknownFlag


@attrs.frozen
class Reading:
    """What a command opens: the `contents` of these paths, with all under them, and the `names` in those folders."""

    contents: Sequence[str] = ()
    names: Sequence[str] = ()


_PRINTERS = {
    "cat": Flags("-A -b -e -E -n -s -t -T -v --number"),
    "cut": Flags("-s -b: -c: -d: -f: --complement"),
    "head": Flags("-# -q -v -c: -n: --bytes: --lines:"),
    "nl": Flags("-p -b: -i: -n: -s: -v: -w:"),
    "sort": Flags("-b -d -f -g -h -n -r -s -u -V -z -k: -t: --numeric-sort --reverse --unique"),
    "tail": Flags("-# -q -v -c: -n: --bytes: --lines:"),
    "wc": Flags("-c -l -L -m -w --bytes --chars --lines --words"),
}
_SEARCH = """-a -b -c -F -H -i -l -n -o -P -q -s -v -w -x -A: -B: -C: -e: -m: --after-context: --before-context:
    --context: --count --files-with-matches --files-without-match --fixed-strings --ignore-case --invert-match
    --line-number --max-count: --no-filename --no-messages --null --only-matching --quiet --regexp: --text
    --with-filename --word-regexp"""
_GREP = Flags(f"{_SEARCH} -# -E -G -h -I -L -r --color --exclude: --exclude-dir: --include: --recursive")
_RG = Flags(
    f"""{_SEARCH} -0 -I -N -S -u -U -d: -g: -M: -r: -t: -T: --case-sensitive --color: --column --count-matches --files
    --glob: --heading --hidden --iglob: --json --max-columns: --max-depth: --max-filesize: --multiline
    --multiline-dotall --no-config --no-heading --no-ignore --no-ignore-vcs --no-line-number --pcre2 --replace:
    --smart-case --sort: --stats --trim --type: --type-not: --vimgrep"""
)
_LS = Flags("-1 -a -A -C -d -F -h -i -l -n -p -r -R -s -S -t --all --color --group-directories-first")
_UNIQ = Flags("-c -d -i -u", come_first=True)
_SED = Flags("-E -n -r -e: --quiet", come_first=True)
_SED_LINE = r"(?:\d+|\$|/(?:[^/\\\[\n]|\\[^\nc]|\[\^?[\w .-]+\])+/)"
_SED_STEP = rf"(?:{_SED_LINE}(?:, ?(?:{_SED_LINE}|\+\d+))? ?)?[pqd=]"
_SED_SCRIPT = re.compile(rf"{_SED_STEP}(?: ?; ?{_SED_STEP})*;?")
_FIND_FLAGS = "! ( ) -a -and -depth -empty -executable -false -ls -not -o -or -print -print0 -prune -quit -true -xdev"
_FIND_TESTS = "-iname -ipath -iregex -maxdepth -mindepth -mmin -mtime -name -path -perm -printf -regex -size -type"

SEARCHERS = {"grep", "egrep", "fgrep", "rg"}
SHOW_FILES = {*_PRINTERS, *SEARCHERS, "sed", "uniq"}
SHOW_FILES |= {"awk", "base64", "cmp", "diff", "hexdump", "jq", "less", "more", "od", "strings", "tac", "xxd"}
"""A rule on reading binds these, also where they are not known to do nothing else."""
_SILENT = {"echo", "printf", "pwd", "tr", "true"}
PROGRAMS = {*SHOW_FILES, *_SILENT, "find", "ls"}


def reading(program: str, arguments: Sequence[str], is_piped: bool) -> Reading | None:
    """`None` unless it surely does nothing but read."""
    if program in _SILENT:
        return Reading()
    try:
        if program in _PRINTERS:
            found = _PRINTERS[program].split(arguments)
            return Reading([*found.operands, *found.late])
        match program:
            case "ls":
                return Reading(names=_LS.split(arguments).operands or ["."])
            case "grep" | "egrep" | "fgrep":
                found = _GREP.split(arguments)
                return Reading((_searched(found) or ["."] * found.has("-r", "--recursive")) + found.late)
            case "rg":
                found = _RG.split(arguments)
                if found.has("--files"):
                    return Reading(names=found.operands or ["."])
                return Reading(_searched(found) or ["."] * (not is_piped))
            case "sed":
                return _sed(_SED.split(arguments))
            case "uniq":  # Its second operand is its output.
                return Reading(files) if len(files := _UNIQ.split(arguments).operands) < 2 else None
            case "find":
                return _find(arguments)
    except UnknownFlag:
        pass
    return None


def _searched(found: Arguments) -> list[str]:
    return found.operands if found.has("-e", "--regexp") else found.operands[1:]


def _sed(found: Arguments) -> Reading | None:
    scripts, files = found.values("-e"), found.operands
    if not scripts:
        scripts, files = files[:1], files[1:]
    only_prints = all(map(_SED_SCRIPT.fullmatch, scripts)) and not any(file.startswith("-") for file in files)
    return Reading(files) if only_prints else None


def _find(arguments: Sequence[str]) -> Reading | None:
    count = next((at for at, word in enumerate(arguments) if word.startswith(("-", "(", "!"))), len(arguments))
    rest = iter(arguments[count:])
    for word in rest:
        if word in _FIND_TESTS.split():
            next(rest, None)
        elif word not in _FIND_FLAGS.split():
            return None
    return Reading(names=arguments[:count] or ["."])
