"""What stands inside a tag: a name, its arguments and its block parameters."""

import re
from collections import deque

import attrs

from hagicode_prompts._data import as_text

STRING = r""""(?:\\"|[^"])*"|'(?:\\'|[^'])*'"""
BRACKETS = r"\[(?:\\]|[^\]])*]"
_WORD = r"""[^\s!"#%-,./;->@\[-^`{-~]+"""
_SEGMENT = rf"{BRACKETS}|\.\.|\.(?![^\s./)=|])|{_WORD}"
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<string>{STRING})|(?P<literal>(?:{_NUMBER}|true|false|null|undefined)(?![^\s)]))
    |(?P<key>{_WORD}|{BRACKETS})\s*=|as\s+\|(?P<parameters>[^|]+)\|
    |(?P<path>@?(?:{_SEGMENT})(?:[./](?:{_SEGMENT}))*)(?![^\s)])|(?P<open>\()|(?P<close>\))|(?P<stray>\S+))""",
    re.VERBOSE,
)
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}


@attrs.frozen
class Path:
    """`up` counts its `../`. It `is_scoped` if it starts with one of those, `this` or `./`."""

    text: str
    parts: tuple[str, ...]
    up: int = 0
    is_scoped: bool = False
    is_data: bool = False


@attrs.frozen
class Literal:
    text: str
    value: object


@attrs.frozen
class Call:
    head: "Expression"
    arguments: tuple["Expression", ...]
    keywords: dict[str, "Expression"]
    parameters: tuple[str, ...]

    @property
    def text(self) -> str:
        return self.head.text

    @property
    def is_bare(self) -> bool:
        return not self.arguments and not self.keywords


Expression = Path | Literal | Call


def parse_call(text: str) -> Call:
    tokens = deque(_TOKEN.finditer(text.rstrip()))
    call = _call(tokens)
    if tokens:
        raise ValueError(f"`{tokens[0][0].strip()}` is out of place")
    return call


def _call(tokens: deque[re.Match[str]]) -> Call:
    if not tokens:
        raise ValueError("a tag has no name")
    head, arguments, keywords = _expression(tokens), [], {}
    while tokens and tokens[0].lastgroup not in ("key", "parameters", "close"):
        arguments.append(_expression(tokens))
    while tokens and tokens[0]["key"]:
        key = _unbracketed(tokens.popleft()["key"])
        keywords[key] = _expression(tokens)
    names = tokens.popleft()["parameters"] if tokens and tokens[0]["parameters"] else ""
    if isinstance(head, Literal):  # In this place, it names a field.
        head = Path(head.text, (head.text,))
    return Call(head, tuple(arguments), keywords, tuple(map(_unbracketed, re.findall(rf"{BRACKETS}|\S+", names))))


def _expression(tokens: deque[re.Match[str]]) -> Expression:
    if not tokens:
        raise ValueError("a value is missing")
    token = tokens.popleft()
    if quoted := token["string"]:
        text = quoted[1:-1].replace(f"\\{quoted[0]}", quoted[0])
        return Literal(text, text)
    if word := token["literal"]:
        if word in _CONSTANTS:
            return Literal(word, _CONSTANTS[word])
        number = float(word) if "." in word else int(word)
        return Literal(as_text(number), number)
    if token["path"]:
        return _path(token["path"])
    if not token["open"]:
        raise ValueError(f"`{token[0].strip()}` is no name or value")
    call = _call(tokens)
    if not tokens or not tokens.popleft()["close"]:
        raise ValueError("a bracket is not closed")
    return call


def _path(text: str) -> Path:
    segments = re.findall(rf"({_SEGMENT})[./]?", text.removeprefix("@"))
    steps = [segment for segment in segments if segment in ("..", ".", "this")]
    if segments[: len(steps)] != steps:
        raise ValueError(f"in `{text}`, `this` and `..` can only come first")
    parts = tuple(map(_unbracketed, segments[len(steps) :]))
    name = re.sub(BRACKETS, lambda match: _unbracketed(match[0]), text)
    return Path(name, parts, steps.count(".."), is_scoped=bool(steps), is_data=text.startswith("@"))


def _unbracketed(segment: str) -> str:
    return re.sub(r"\\([\\\]])", r"\1", segment[1:-1]) if segment.startswith("[") else segment
