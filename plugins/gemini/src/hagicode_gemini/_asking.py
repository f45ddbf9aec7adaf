"""On whose account Gemini asks about a call."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import attrs

from hagicode.plugin import Frame, as_dicts, as_str
from hagicode_acp import AcpOptions, Tool
from hagicode_gemini._policy import READING_TOOLS
from hagicode_gemini._user_rules import SHELL, UserRules

_PLAIN_WORDS = re.compile(r"[\w ./,:=@+-]+")
# Some of those that Gemini runs unasked while their arguments stay in the folder.
_SAFE_PROGRAMS = {"cat", "cut", "echo", "grep", "head", "ls", "nl", "pwd", "stat", "tail", "wc", "which", "whoami"}
_OPERATORS = "();|&`\n"
_REDIRECTION = re.compile(r"(?<!\\)[<>]&|(?<![&|])&>")  # Its `&` begins no command.
_LONGEST_SPLIT = 20_000


def with_asker(tool: Tool, mode: str, options: AcpOptions, rules: UserRules) -> Tool:
    if tool.name == SHELL:
        command = as_str(tool.raw.get("title"))
        more = {"dir_path": tool.cwd} if tool.cwd else {}
        parts = dict.fromkeys([command.strip(), *_commands_in(command)])
        decisions = [rules.decision(mode, SHELL, None, [{"command": part, **more}]) for part in parts]
        # Gemini skips its policy where it has doubts of its own, such as about a build after an edit of its file.
        if "deny" in decisions:
            return attrs.evolve(tool, is_forbidden=True)
        is_safe = _is_safe(command, tool, options.workdir)
        runs_unasked = _is_plain(command, tool, options.workdir) and (decisions == ["allow"] or is_safe)
    else:
        decisions = [rules.decision(mode, tool.name, tool.mcp_server, list(_inputs(tool, options.workdir)))]
        # Whatever the user allows, Gemini asks about the edit of a file that it takes for part of a build.
        runs_unasked = tool.name in READING_TOOLS or (decisions == ["allow"] and tool.kind != "edit")
    if "ask_user" in decisions:
        return attrs.evolve(tool, asked_by="user")
    return attrs.evolve(tool, asked_by="host") if runs_unasked and options.ask_always else tool


def _commands_in(line: str) -> Iterator[str]:
    line = _REDIRECTION.sub(">", line[:_LONGEST_SPLIT])
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in [*lexer, ";"]:
            if word.strip(_OPERATORS) or not word:
                if len(words) > 1 and words[0].endswith("sh") and words[-1] in ("-c", "-lc"):
                    yield from _commands_in(word)
                words.append(word)
            elif words:
                yield " ".join(words)
                words = []
    except ValueError:  # An open quote.
        return


def _is_inside(path: str, tool: Tool, folder: Path) -> bool:
    whole = os.path.join(folder, tool.cwd or "", path)
    return "\0" not in whole and Path(os.path.realpath(whole)).is_relative_to(folder)


def _is_plain(command: str, tool: Tool, folder: Path) -> bool:
    return "command" in tool.input and bool(_PLAIN_WORDS.fullmatch(command)) and _is_inside(".", tool, folder)


def _is_safe(command: str, tool: Tool, folder: Path) -> bool:
    program, *args = command.split() or [""]
    # `-f` names a file, and `-R` and `-L` follow links.
    are_simple = all(re.fullmatch(r"-[^-fRL/=]*|[^-].*", arg) and ".." not in arg for arg in args)
    return program in _SAFE_PROGRAMS and are_simple and all(_is_inside(arg, tool, folder) for arg in args)


def _inputs(tool: Tool, folder: Path) -> Iterator[Frame]:
    """What the model may have given a tool that works on one file."""
    if tool.name not in ("read_file", "write_file", "replace"):
        return
    diff = next((item for item in as_dicts(tool.raw.get("content")) if item.get("type") == "diff"), {})
    old, new = as_str(diff.get("oldText")), as_str(diff.get("newText"))
    texts = {"write_file": {"content": new}, "replace": {"old_string": old, "new_string": new}}.get(tool.name, {})
    for path in tool.paths:
        for spelling in (path, path.removeprefix(f"{folder}{os.sep}")):
            yield {"file_path": spelling, **texts}
