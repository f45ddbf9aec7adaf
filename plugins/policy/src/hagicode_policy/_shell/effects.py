"""The files that a line's commands read, and that its redirections open."""

import glob
import itertools
import os
import re
from collections.abc import Sequence

import attrs

from hagicode_policy._files import File, locate
from hagicode_policy._patterns.commands import UNKNOWN, base_name
from hagicode_policy._patterns.paths import Places, below
from hagicode_policy._shell import git, readers
from hagicode_policy._shell.parsing import Command, Line
from hagicode_policy._shell.words import Glob

_MOST_FOLDERS = 8
_MOST_FILES = 1000
_ANY_FILE = File("read")


@attrs.frozen
class Effect:
    """`files` may be only some of what it reads, unless it `only_reads`."""

    files: Sequence[File] = ()
    only_reads: bool = False


def effects_of(line: Line, text: str, cwd: str | None, places: Places) -> tuple[list[Effect], list[File]]:
    """One for each command, and the files of the redirections."""
    # A `cd` may fail, or be in a subshell, so later commands may run in any of these. `None` is any folder.
    folders: list[str | None] = [cwd]
    effects: list[Effect] = []
    room = _MOST_FILES
    for command in line.commands:
        if command.words[0] in ("cd", "pushd", "popd"):
            reached = [target for folder in folders for target in _entered(command, folder, places)]
            is_inside = all(target and below(target, places.folder) is not None for target in reached)
            is_sure = (
                not effects and re.match(r"\s*cd [^;&|\n()`<>]+&&[^&]", text) and not re.search("(?<![&>])&(?!&)", text)
            )
            folders = (
                [] if is_sure and all(target and os.access(f"{target}/.", os.X_OK) for target in reached) else folders
            )
            folders = list(dict.fromkeys([*folders, *reached]))
            folders = folders if len(folders) <= _MOST_FOLDERS else [None]
            effects.append(Effect(only_reads=is_inside))
        elif room <= 0:
            effects.append(Effect([_ANY_FILE]))
        else:
            each = [_effect(command, folder, places) for folder in folders]
            effects.append(Effect([f for one in each for f in one.files], all(one.only_reads for one in each)))
            room -= len(effects[-1].files)
    starts = list(dict.fromkeys([cwd, *folders]))
    redirected = [locate("read", path, start, places) for path in line.inputs for start in starts]
    redirected += [locate("edit", path, start, places) for path in line.outputs for start in starts]
    return effects, redirected


def _entered(command: Command, folder: str | None, places: Places) -> Sequence[str | None]:
    program, *arguments = command.words
    if program != "cd" or len(arguments) != 1 or arguments[0].startswith("-"):
        return [None]
    place = locate("read", arguments[0], folder, places)
    # The shell remembers the way through a link, and a later `cd ..` goes back along it.
    return list(dict.fromkeys([*place.targets, place.written])) if place.targets else [None]


def _effect(command: Command, folder: str | None, places: Places) -> Effect:
    program = base_name(command.words[0])
    if program not in readers.PROGRAMS and program != "git":
        return Effect()
    expansions = [_expanded(word, folder) for word in command.words[1:]]
    arguments = [word for words in expansions for word in words]
    files = None
    if folder and len(arguments) <= _MOST_FILES and not any(UNKNOWN in word for word in arguments):
        if program == "git":
            files = git.files_read(arguments, folder, places)
        elif reading := readers.reading(program, arguments, command.is_piped):
            # The shell's order may differ, so any file of a glob may be one that is read.
            globbed = [word for words in expansions if len(words) > 1 for word in words]
            shows = program in readers.SHOW_FILES
            contents, names = [*reading.contents, *globbed * shows], [*reading.names, *globbed * (not shows)]
            files = [locate("read", path, folder, places, is_deep=True) for path in dict.fromkeys(contents)]
            files += [locate("read", path, folder, places) for path in dict.fromkeys(names)]
    if files is None:
        return Effect(_guessed(program, arguments, folder, places))
    return Effect(files, only_reads=program == command.words[0])


def _guessed(program: str, arguments: Sequence[str], folder: str | None, places: Places) -> list[File]:
    """With an option that we do not know, any argument may be a file, and a search may go anywhere."""
    is_git = program == "git"
    if not (git.SHOWS_FILES.intersection(git.subcommand(arguments)[:1]) if is_git else program in readers.SHOW_FILES):
        return []
    words = [word for word in arguments[:_MOST_FILES] if word and not word.startswith("-")]
    is_open = is_git or program in readers.SEARCHERS or len(arguments) > _MOST_FILES
    return [locate("read", word, folder, places) for word in words] + [_ANY_FILE] * is_open


def _expanded(word: str, folder: str | None) -> list[str]:
    if not isinstance(word, Glob) or folder is None:
        return [word]
    wild = [name for name in word.pattern.split("/") if "*" in name]
    if len(wild) > 2 or word.pattern.count("*") > 4 or any(name.startswith(".") for name in wild):  # `.*` may be `..`.
        return [word]
    names = sorted(itertools.islice(glob.iglob(word.pattern, root_dir=folder), _MOST_FILES + 1))
    # A file's name would be taken for an option, or for the home.
    return [word] if any(name.startswith(("-", "~")) for name in names) else names or [word.pattern]
