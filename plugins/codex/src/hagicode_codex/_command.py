"""Takes the model's command out of the shell call that Codex reports."""

import re

# Any other program could be the agent's own, so it stays in sight.
_SYSTEM_SHELL = re.compile(r"(?:|/usr|/usr/local|/opt/homebrew|/run/current-system/sw)/bin/(?:ba|z|)sh -l?c ")
# The three ways in which Codex quotes a part of a word. `shlex` takes quadratic time, and this runs on the event loop.
_PART = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\["\\$`])*+)"|([^\s'"\\]++)""")
_ESCAPE = re.compile(r"\\(.)")


def unwrapped(line: str) -> str:
    """The whole line, unless it is a system shell with one script and nothing else."""
    if (shell := _SYSTEM_SHELL.match(line)) is None:
        return line
    pieces, position = [], shell.end()
    while part := _PART.match(line, position):
        pieces.append(part[1] or part[3] or _ESCAPE.sub(r"\1", part[2] or ""))
        position = part.end()
    return "".join(pieces) if position == len(line) else line
