"""Renders nested nodes with data."""

from collections.abc import Sequence
from typing import Any

import attrs

from hagicode_prompts._handlebars.blocks import Node
from hagicode_prompts._handlebars.calls import Call, Expression, Literal, Path
from hagicode_prompts._handlebars.helpers import BLOCKS, HELPERS, is_nothing, use_helper
from hagicode_prompts._handlebars.javascript import are_alike, entries, is_empty, is_truthy, member, text_of
from hagicode_prompts._handlebars.tags import Text

_Nodes = Sequence[Node | Text]
_UNBOUND = object()
_NO_CONTEXT: dict[str, Any] = {}  # What a helper takes for a context that is null.


@attrs.frozen
class _Partial:
    """`scope` is where it was written."""

    nodes: _Nodes
    scope: "_Scope"
    is_block: bool = False


@attrs.frozen
class _Scope:
    """`contexts` and `frames`, the `@` variables, have the innermost first."""

    context: Any
    contexts: tuple[Any, ...]
    frames: tuple[dict[str, Any], ...]
    parameters: dict[str, Any] = attrs.Factory(dict)
    partials: dict[str, _Partial] = attrs.Factory(dict)
    partial_block: _Partial | None = None

    def within(self, context: Any) -> "_Scope":
        """`../` counts only the blocks that change the context."""
        is_same = self.contexts and are_alike(None if context is _NO_CONTEXT else context, self.contexts[0])
        return attrs.evolve(self, context=context, contexts=self.contexts if is_same else (context, *self.contexts))

    def with_frame(self, **variables: Any) -> "_Scope":
        return attrs.evolve(self, frames=(self.frames[0] | variables, *self.frames))

    def naming(self, names: Sequence[str], *values: Any) -> "_Scope":
        bound = dict(zip(names, [*values, *[None] * len(names)], strict=False)) if values else {}
        return attrs.evolve(self, parameters=self.parameters | dict.fromkeys(names, _UNBOUND) | bound)


def render(nodes: _Nodes, data: dict[str, Any]) -> str:
    return _render(nodes, _Scope(data, (), ({"root": data},)), data)


def _render(nodes: _Nodes, outer: _Scope, context: Any) -> str:
    scope = outer.within(context)
    if inline := [node for node in nodes if isinstance(node, Node) and node.kind == "inline"]:
        declared = {node.call.arguments[0].text: _Partial(node.body, outer) for node in inline}
        scope = attrs.evolve(scope, partials=scope.partials | declared)
    return "".join(node.text if isinstance(node, Text) else _render_node(node, scope) for node in nodes)


def _render_node(node: Node, scope: _Scope) -> str:
    match node.kind:
        case "value":
            return text_of(_value(node.call.head if node.call.is_bare else node.call, scope))
        case "block":
            return _block(node.call, node.body, node.otherwise, scope)
        case "inverted":
            return _block(attrs.evolve(node.call, parameters=()), node.otherwise, node.body, scope)
        case "partial":
            lines = _partial(node, scope).split("\n")
            return "\n".join([*(node.indent + line for line in lines[:-1]), lines[-1] and node.indent + lines[-1]])
        case "partial block":
            return _partial(node, scope)
    return ""


def _block(call: Call, body: _Nodes, otherwise: _Nodes, scope: _Scope) -> str:
    name, this = call.text, _NO_CONTEXT if scope.context is None else scope.context
    if name in BLOCKS:
        value = _value(call.arguments[0], scope)
    else:
        name, value = ("", _value(call.head, scope)) if call.is_bare else (name, _value(call, scope))
        this = scope.context if call.is_bare else this
    if name in ("lookup", "log"):
        return text_of(value)
    if name == "each" or (not name and isinstance(value, list)):
        return _each(value, call, body, scope) if entries(value) else _render(otherwise, scope, this)
    if name == "with" and not is_empty(value):
        return _render(body, scope.naming(call.parameters, value), value)
    if not name and value is not None and value is not False:
        return _render(body, scope.naming(call.parameters), this if value is True else value)
    if name in HELPERS:
        holds = not is_nothing(value)
    else:
        counts_zero = "includeZero" in call.keywords and is_truthy(_value(call.keywords["includeZero"], scope))
        holds = (not is_empty(value) and (counts_zero or is_truthy(value))) != (name == "unless")
    return _render(body, scope.naming(call.parameters), this) if holds else _render(otherwise, scope, this)


def _each(collection: Any, call: Call, body: _Nodes, scope: _Scope) -> str:
    texts, last = [], len(collection) - 1
    for index, (key, item) in enumerate(entries(collection)):
        inner = scope.with_frame(key=key, index=index, first=index == 0, last=index == last)
        texts.append(_render(body, inner.naming(call.parameters, item, key), item))
    return "".join(texts)


def _partial(node: Node, scope: _Scope) -> str:
    call = node.call
    name = text_of(_value(call.head, scope)) if isinstance(call.head, Call) else call.text
    context = _value(call.arguments[0], scope) if call.arguments else scope.context
    if call.keywords:
        given = {key: _value(value, scope) for key, value in call.keywords.items()}
        members = entries(list(context) if isinstance(context, str) else context)
        context = {str(key): item for key, item in members} | dict(reversed(given.items()))
    partial = scope.partial_block if name == "@partial-block" else scope.partials.get(name)
    if node.kind == "partial block":
        scope = attrs.evolve(scope.with_frame(), partial_block=_Partial(node.body, scope, is_block=True))
        partial = partial or scope.partial_block
    if partial is None:
        raise ValueError(f"there is no inline partial {name!r} here")
    if partial.is_block:
        scope = attrs.evolve(scope.with_frame(), partial_block=partial.scope.partial_block)
    home = attrs.evolve(scope, contexts=partial.scope.contexts, parameters=partial.scope.parameters)
    return _render(partial.nodes, home, context)


def _value(expression: Expression, scope: _Scope) -> Any:
    match expression:
        case Literal():
            return expression.value
        case Path():
            return _follow(expression, scope)
    return use_helper(expression.text, [_value(argument, scope) for argument in expression.arguments])


def _follow(path: Path, scope: _Scope) -> Any:
    parts = path.parts
    if not path.is_scoped and parts[0] in scope.parameters:
        if (value := scope.parameters[parts[0]]) is _UNBOUND:
            raise ValueError(f"the block parameter `{parts[0]}` has no value; only a list or #with gives it one")
        parts = parts[1:]
    elif path.is_data:
        if parts == ("partial-block",):
            return scope.partial_block is not None or None
        value = member(list(scope.frames), str(path.up))
    else:
        value = member(list(scope.contexts), str(path.up)) if path.up else scope.context
    for part in parts:
        value = value if path.is_data and not is_truthy(value) else member(value, part)
    return value
