"""One word, from its source to what the program gets. It also checks the parser, which is not bash."""

import re

from hagicode_policy._patterns.commands import UNKNOWN

_ORDINARY = re.compile(r"[\w@%+=:,./^-]+")
_PARAMETER = r"\$(?:[A-Za-z_]\w*|[0-9@*#?$!-])"
_BARE = re.compile(
    rf"""'(?P<single>[^'{UNKNOWN}]*)' | "(?P<double>(?:[^"\\]|\\.)*)" | \\(?P<escaped>[^{UNKNOWN}])
    | \$'(?P<ansi>(?:[^'\\{UNKNOWN}]|\\.)*)' | (?P<expansion>{UNKNOWN}|{_PARAMETER})
    | (?P<text>[^ \t\n'"\\$`;&|<>(){UNKNOWN}]+ | \$(?![\[{{"'\\{UNKNOWN}]))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_QUOTED = re.compile(
    rf"""\\(?P<escaped>[$`"\\\n]) | (?P<expansion>{UNKNOWN}|{_PARAMETER})
    | (?P<text>[^\\$`{UNKNOWN}]+ | \\(?!{UNKNOWN}) | \$(?![\[{{({UNKNOWN}]|\\\n))""",
    re.VERBOSE | re.ASCII,
)


class Misread(Exception):
    """The parser took for one word what bash would not."""


class Glob(str):
    """A word that is unknown only by its `*`. It has the `pattern`, so that the files can be looked up."""

    pattern: str


def decode(source: str) -> str:
    """In `source`, `UNKNOWN` stands for each substitution. In the result, it ends the part that is known."""
    if _ORDINARY.fullmatch(source):
        return source
    pieces = _pieces(_BARE, source)
    text = "".join(piece for piece, _ in pieces)
    bare = "".join("_" * len(piece) if is_quoted else piece for piece, is_quoted in pieces)
    if (start := _first_expansion(bare)) is None:
        return text
    word = text[:start] + UNKNOWN
    if re.search(rf"[?\[{{~{UNKNOWN}]|\*\*", text) or text.count("*") != bare.count("*"):
        return word
    glob = Glob(word)
    glob.pattern = text
    return glob


def _pieces(scanner: re.Pattern[str], source: str) -> list[tuple[str, bool]]:
    """Each with whether it is quoted."""
    pieces, at = [], 0
    while at < len(source):
        if not (found := scanner.match(source, at)):
            raise Misread
        at, kind = found.end(), found.lastgroup or ""
        if kind == "double":
            pieces += _pieces(_QUOTED, found[kind])
        elif kind == "expansion" or (kind == "ansi" and "\\" in found[kind]):
            pieces.append((UNKNOWN, False))
        elif found[0] != "\\\n":
            pieces.append((found[kind], kind != "text" or scanner is _QUOTED))
    return pieces


def _first_expansion(bare: str) -> int | None:
    starts = [bare.find(sign) for sign in (UNKNOWN, "*", "?")]
    if 0 <= (bracket := bare.find("[")) < bare.rfind("]"):
        starts.append(bracket)
    if (brace := bare.find("{")) >= 0 and re.search(r",|\.\.", bare[brace : bare.rfind("}") + 1]):
        starts.append(brace)
    if tilde := re.search(r"^~(?!/|$)|(?<=[=:])~", bare):  # A leading `~/` stays, as it does in a rule.
        starts.append(tilde.start())
    return min((start for start in starts if start >= 0), default=None)
