"""Nests a row of tags into blocks."""

import attrs

from hagicode_prompts._handlebars.calls import Call
from hagicode_prompts._handlebars.spacing import Mark, trim_block, trim_tag
from hagicode_prompts._handlebars.tags import Kind, Tag, Text

_MOST_DEPTH = 100


@attrs.define
class Node:
    kind: Kind
    call: Call
    indent: str = ""
    body: list["Node | Text"] = attrs.Factory(list)
    otherwise: list["Node | Text"] = attrs.Factory(list)


@attrs.define
class _Open:
    """`latest` is the block itself, or its latest `else if`; `None` after a plain `else`."""

    node: Node
    latest: Node | None
    filling: list[Node | Text]
    marks: list[Mark]

    def __str__(self) -> str:
        return f"the block `{self.node.call.text}` of line {self.marks[0][1].line}"

    def turn(self, index: int, tag: Tag) -> None:
        if self.latest is None or self.node.kind in ("inline", "partial block"):
            raise ValueError(f"line {tag.line}: `else` is out of place in {self}")
        self.marks.append((index, tag))
        self.filling, self.latest = self.latest.otherwise, None
        if tag.call:
            self.filling.append(latest := Node("block", tag.call))
            self.filling, self.latest = latest.body, latest

    def close(self, pieces: list[Text | Tag], index: int, tag: Tag) -> None:
        if tag.call and tag.call.text != self.node.call.text:
            raise ValueError(f"line {tag.line}: `{tag.call.text}` does not close {self}")
        trim_block(pieces, [*self.marks, (index, tag)])


def nest(pieces: list[Text | Tag]) -> list[Node | Text]:
    top: list[Node | Text] = []
    blocks: list[_Open] = []
    for index, piece in enumerate(pieces):
        filling = blocks[-1].filling if blocks else top
        if isinstance(piece, Text):
            filling.append(piece)
        elif piece.kind in ("else", "end") and not blocks:
            raise ValueError(f"line {piece.line}: no block is open for this {piece.kind} tag")
        elif piece.kind == "else":
            blocks[-1].turn(index, piece)
        elif piece.kind == "end":
            blocks.pop().close(pieces, index, piece)
        elif piece.call is None or piece.kind in ("value", "partial"):
            trim_tag(pieces, piece, index - 1, index + 1)
            filling += [Node(piece.kind, piece.call, piece.indent)] if piece.call else []
        elif len(blocks) == _MOST_DEPTH:
            raise ValueError(f"line {piece.line}: blocks are nested more than {_MOST_DEPTH} deep")
        else:
            filling.append(node := Node(piece.kind, piece.call))
            blocks.append(_Open(node, node, node.body, [(index, piece)]))
    if blocks:
        raise ValueError(f"{blocks[-1]} is unclosed")
    return top
