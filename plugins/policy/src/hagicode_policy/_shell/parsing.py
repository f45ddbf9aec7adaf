"""A command line as the commands that it runs.

tree-sitter gives the structure. Since it differs from bash in places, all that it gives is checked against the source,
and a line in doubt counts as one that may run anything, and redirect to or from any file.
"""

import re
from collections.abc import Sequence

import attrs
import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from hagicode_policy._patterns.commands import UNKNOWN
from hagicode_policy._shell.launchers import ANYTHING, launched_by
from hagicode_policy._shell.words import Misread, decode

MOST_CHARACTERS = 32_000
MOST_DEPTH = 16
MOST_NODES = 5_000
_MOST_HEREDOCS = 16

_BASH = Language(tree_sitter_bash.language())
_PLAIN = {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "command_substitution"}
_PLAIN_SIGNS = {"&&", "||", "|", "|&", ";", "!", "(", ")", "{", "}", "$(", "comment"}
_NESTING = {"subshell", "compound_statement", "command_substitution", "process_substitution"}
_EXPANSIONS = {"command_substitution", "process_substitution", "expansion", "arithmetic_expansion"}
_WORDS = {"word", "string", "raw_string", "ansi_c_string", "concatenation", "number", "simple_expansion"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_RESERVED = re.compile(
    r"(if|then|el(se|if)|fi|for|while|until|do|done|case|esac|in|select|function|coproc|[!{}]|\[\[|\]\])$"
    r"|[A-Za-z_]\w*(\+?=|\[|\x03)"
)
# Each of these sets a variable, or what a name runs.
_ASSIGNING = {"declare", "enable", "export", "getopts", "hash", "let", "local", "mapfile", "read", "readarray"}
_ASSIGNING |= {"readonly", "set", "shopt", "typeset", "unset"}
_ASSIGNING_ARGUMENT = {"printf": r"^-v|%[^%a-zA-Z]*[hjlLtz]*n", "test": "^-v", "[": "^-v", "wait": "^-.*p"}
_SPACE = re.compile(r"(?:[ \t\n]|\\\n)*")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_HEREDOC = re.compile(r"""<<(-?)[ \t]*(['"]?)([\w.-]+)\2(?=[ \t\n])""", re.ASCII)


@attrs.frozen
class Command:
    """`launcher` is the command that starts this one, such as `env` or `sh -c`, or that reads it as a script."""

    words: Sequence[str]
    launcher: "Command | None" = None
    is_piped: bool = False
    is_script: bool = False


@attrs.define
class Line:
    """`flaw` says why no allow rule can fit it. `inputs` and `outputs` are the files of its redirections."""

    commands: list[Command] = attrs.Factory(list)
    inputs: list[str] = attrs.Factory(list)
    outputs: list[str] = attrs.Factory(list)
    flaw: str | None = None
    nodes: int = 0


def parse(text: str | None) -> Line:
    line = Line()
    if text is None:
        return Line([Command(ANYTHING)], [UNKNOWN], [UNKNOWN], flaw="the CLI does not tell the command")
    _Reader(text, line, None).read(0)
    return line


class _Reader:
    def __init__(self, text: str, line: Line, launcher: Command | None) -> None:
        self._text, self._line, self._launcher = text, line, launcher
        self._todo: list[tuple[Node, int]] = []
        self._strays: dict[int, list[Node]] = {}  # By command: its words that stand after a redirection.
        self._depth = 0
        self._is_in_doubt = False

    def read(self, depth: int) -> None:
        text = self._text
        if len(text) > MOST_CHARACTERS or len(re.findall(r"<<-?\s*\S", text)) > _MOST_HEREDOCS:
            return self._doubt("it is too long")
        if _CONTROL.search(text):
            self._doubt()
        # With ASCII alone its offsets are ours, and its idea of a space or a digit is bash's.
        root = Parser(_BASH).parse(re.sub(r"[^\x01-\x7f]", "%", text).encode()).root_node
        if root.has_error or not _SPACE.fullmatch(text[: root.start_byte] + text[root.end_byte :]):
            self._doubt()
        self._todo.append((root, depth))
        while self._todo:
            node, self._depth = self._todo.pop()
            self._line.nodes += 1
            if self._depth > MOST_DEPTH or self._line.nodes > MOST_NODES:
                return self._doubt("it is too long, or nested too deeply")
            self._visit(node)

    def _flaw(self, flaw: str) -> None:
        self._line.flaw = self._line.flaw or flaw

    def _doubt(self, flaw: str = "it cannot be parsed with certainty") -> None:
        self._flaw(flaw)
        if not self._is_in_doubt:
            self._is_in_doubt = True
            self._line.commands.append(Command(ANYTHING))
            self._line.inputs.append(UNKNOWN)
            self._line.outputs.append(UNKNOWN)

    def _source(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]

    def _queue(self, nodes: Sequence[Node], deeper: bool = False) -> None:
        self._todo += [(node, self._depth + deeper) for node in reversed(nodes)]

    def _visit(self, node: Node) -> None:
        kind = node.type
        if kind == "command":
            self._command(node)
        elif kind == "redirected_statement":
            self._redirected(node)
        elif kind in _REDIRECTS:
            if self._redirect(node):
                self._doubt()
        elif kind in _WORDS:
            self._word([node])
        elif kind == "comment":
            if not re.fullmatch(r"|[ \t\n]|[^\\][ \t\n]", self._text[max(node.start_byte - 2, 0) : node.start_byte]):
                self._doubt()
        else:
            self._other(node)

    def _other(self, node: Node) -> None:
        kind, children = node.type, node.children
        if kind == "variable_assignment" or kind in ("declaration_command", "unset_command"):
            self._flaw("it sets a variable")
        elif kind == "expansion":
            if re.fullmatch(r"\s*\$\{[A-Za-z_]\w*\}", self._source(node)):
                return
            self._flaw("it has an expansion that can set a variable")
        elif kind == "&":
            self._flaw("it runs a command in the background")
        elif kind not in _PLAIN and kind not in _PLAIN_SIGNS:
            self._flaw("it has shell syntax beyond lists, pipes and `$(...)`")
        if self._is_tricky(node, children):
            self._doubt()
        if kind == "declaration_command" or kind == "unset_command":
            self._line.commands.append(Command([children[0].type, UNKNOWN], self._launcher))
        self._check_gaps(node, children, may_break=kind not in ("declaration_command", "unset_command"))
        self._queue(children, deeper=kind in _NESTING)

    def _is_tricky(self, node: Node, children: Sequence[Node]) -> bool:
        """Where the parser is known to overlook commands."""
        kind = node.type
        if not children:
            return node.is_named and bool(re.search(r"[`;&|<>\n]|\$\(", self._source(node).strip()))
        if kind == "command_substitution" and children[0].type != "$(":
            return not re.fullmatch(r"\s*`[^`\\#'\"\n]*`", self._source(node))
        if kind == "test_command" and children[0].type == "[":
            return bool(re.search(r"[;&|<>\n]", self._source(node)))
        if kind in ("compound_statement", "negated_command") and children[0].type in "{!":
            return self._text[children[0].end_byte : children[0].end_byte + 1] not in (" ", "\t", "\n")
        return kind == "expansion" and bool(re.search(r"['`\\]", self._source(node)))

    def _check_gaps(self, node: Node, children: Sequence[Node], *, may_break: bool = False) -> None:
        """The parser skips some text as space that bash does not, and overlooks some line ends."""
        at = node.start_byte
        for child in children:
            gap, at = self._text[at : child.start_byte], child.end_byte
            if gap not in ("", " ") and not (_SPACE.fullmatch(gap) and (may_break or not _breaks(gap))):
                self._doubt()
        if children and not _SPACE.fullmatch(self._text[at : node.end_byte]):
            self._doubt()

    # Commands.

    def _command(self, node: Node) -> None:
        children, pieces = node.children, []
        self._check_gaps(node, children)
        for child in children:
            if child.type in _REDIRECTS:
                pieces += self._redirect(child)
            elif child.type in ("variable_assignment", "comment"):
                self._queue([child])
            else:
                pieces.append(child)
        before = self._text[max(node.start_byte - 8, 0) : node.start_byte].rstrip()
        is_piped = before.endswith("|") and not before.endswith("||") and not re.search("[<#]", self._text)
        words: list[str] = []
        at = node.start_byte
        for group in self._grouped([*pieces, *self._strays.pop(node.id, ())]):
            if _breaks(self._text[at : group[0].start_byte]):  # It is in doubt, but a deny rule should find both.
                self._add(words, self._launcher, self._depth)
                words = []
            words.append(self._word(group))
            at = group[-1].end_byte
        self._add(words, self._launcher, self._depth, is_piped)

    def _add(self, words: Sequence[str], launcher: Command | None, depth: int, is_piped: bool = False) -> None:
        if not words:
            return
        if depth > MOST_DEPTH:
            return self._doubt("it is nested too deeply")
        self._line.commands.append(command := Command(words, launcher, is_piped))
        program = words[0]
        if UNKNOWN in program:
            self._flaw("which program it runs is not written out")
        if _RESERVED.match(program):
            self._doubt()
        elif program in _ASSIGNING or _assigns(program, words[1:]):
            self._flaw("it sets a variable")
        elif launch := launched_by(words):
            if launch.assigns:
                self._flaw("it sets a variable")
            if launch.file:
                self._line.commands.append(Command(launch.file, command, is_script=True))
            for inner in launch.commands:
                self._add(inner, command, depth + 1)
            for script in launch.scripts:
                _Reader(script, self._line, command).read(depth + 1)

    def _grouped(self, pieces: Sequence[Node]) -> list[list[Node]]:
        """The parser splits some words, as at a line's continuation."""
        groups: list[list[Node]] = []
        for piece in pieces:
            if groups and not self._text[groups[-1][-1].end_byte : piece.start_byte].replace("\\\n", ""):
                groups[-1].append(piece)
            else:
                groups.append([piece])
        return groups

    def _word(self, pieces: Sequence[Node]) -> str:
        at, parts, todo = pieces[0].start_byte, [], list(reversed(pieces))
        while todo:
            node = todo.pop()
            self._line.nodes += 1
            if node.type in _EXPANSIONS or node.type == "subshell":
                source = self._source(node)
                parts += [self._text[at : node.end_byte - len(source.lstrip())], UNKNOWN]
                at = node.end_byte
                self._queue([node])
            elif node.type == "ansi_c_string":
                self._flaw("it has a `$'...'` string")
            else:
                todo += reversed(node.children)
        try:
            source = "".join(parts) + self._text[at : pieces[-1].end_byte]
            if source.startswith("#"):
                raise Misread
            return decode(source)
        except Misread:
            self._doubt()
            return UNKNOWN

    # Redirections.

    def _redirected(self, node: Node) -> None:
        children = node.children
        self._check_gaps(node, children)
        self._queue(bodies := [child for child in children if child.type not in _REDIRECTS])
        if strays := [word for child in children if child.type in _REDIRECTS for word in self._redirect(child)]:
            last = bodies[0] if bodies else node
            while last.type in ("list", "pipeline", "negated_command"):
                last = last.children[-1]
            if last.type == "command":
                self._strays[last.id] = strays
            else:
                self._doubt()
                self._queue(strays)

    def _redirect(self, node: Node) -> list[Node]:
        """Gives the command's own words, which the parser puts here if they follow."""
        children = node.children
        descriptor = self._source(children[0]) if children[0].type == "file_descriptor" else ""
        sign, *rest = children[bool(descriptor) :]
        before = self._text[max(node.start_byte - 1, 0) : node.start_byte]
        # Bash reads digits as a descriptor only where they are a word of their own.
        if not re.fullmatch(r"[^\d}\n]?|\n" if not descriptor else r"[\s;&|(]?\d+", before + descriptor):
            self._doubt()
        if node.type == "heredoc_redirect":
            return self._heredoc(sign, rest)
        self._check_gaps(node, children)
        if sign.type in (">&-", "<&-") or not rest:
            self._flaw("it closes a stream")
            return rest
        first, *others = self._grouped(rest)
        target = self._word(first)
        if node.type == "herestring_redirect":
            self._flaw("it has a here-document")
        elif target == "/dev/null" or (sign.type in (">&", "<&") and target.isascii() and target.isdigit()):
            if descriptor not in ("", "1", "2") or target not in ("/dev/null", "1", "2"):
                self._flaw("it redirects an unusual stream")
        else:
            self._flaw("it redirects to or from a file")
            if sign.type == ">&" and not re.fullmatch(r"[\w./-]+", target):  # Bash expands this one twice.
                self._doubt()
            (self._line.inputs if sign.type == "<" else self._line.outputs).append(target)
        return [piece for group in others for piece in group]

    def _heredoc(self, sign: Node, rest: Sequence[Node]) -> list[Node]:
        self._flaw("it has a here-document")
        head = [child for child in rest if not child.type.startswith("heredoc_") or child.type in _REDIRECTS]
        bodies = [child for child in rest if child.type == "heredoc_body"]
        self._queue([part for body in bodies for part in body.children if part.type in _EXPANSIONS])
        self._queue([child for child in head if child.type not in _WORDS])
        if not self._is_sure_of_heredoc(sign, [*rest[:1], *head], rest[-1] if rest else sign):
            self._doubt()
        return [child for child in head if child.type in _WORDS]

    def _is_sure_of_heredoc(self, sign: Node, head: Sequence[Node], end: Node) -> bool:
        """Whether it starts and ends where bash says, and runs nothing."""
        if not head or not (opening := _HEREDOC.match(self._text, sign.start_byte)):
            return False
        tabs, quote, name = opening.groups()
        start = self._text.find("\n", opening.end())
        gaps = [self._text[one.end_byte : two.start_byte] for one, two in zip(head, head[1:], strict=False)]  # noqa: RUF007
        if start < head[-1].end_byte or "".join([*gaps, self._text[head[-1].end_byte : start]]).strip(" \t"):
            return False
        indent = "\t*" if tabs else ""
        closing = re.compile(rf"^{indent}{re.escape(name)}$", re.MULTILINE).search(self._text, start)
        if closing is None or closing.end() != end.end_byte:
            return False
        return bool(quote) or not re.search(r"`|\$[(\[]|\\\n", self._text[start : closing.start()])


def _breaks(gap: str) -> bool:
    return "\n" in gap.replace("\\\n", "")


def _assigns(program: str, arguments: Sequence[str]) -> bool:
    if (sign := _ASSIGNING_ARGUMENT.get(program)) is None:
        return False
    telling = arguments[: 1 + (arguments[:1] == ["--"])] if program == "printf" else arguments
    return any(UNKNOWN in word or re.search(sign, word) for word in telling)
