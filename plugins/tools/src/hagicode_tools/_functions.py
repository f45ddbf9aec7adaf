"""A Python function as a tool."""

import functools
import inspect
import logging
import re
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import docstring_parser
import msgspec

from hagicode import InvalidOption
from hagicode.plugin import HostTool, call_handler
from hagicode_tools._types import from_json, schema_of, to_text

log = logging.getLogger("hagicode.tools")

# With the CLIs' prefix for our server, this stays within the 64 characters that model APIs allow.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,47}")


def host_tools(functions: Sequence[Callable[..., Any]]) -> list[HostTool]:
    tools = [function if isinstance(function, HostTool) else _host_tool(function) for function in functions]
    names = [tool.name for tool in tools]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InvalidOption(f"Two of the `tools` are named {twice!r}. Rename one.")
    return tools


def _host_tool(function: Callable[..., Any]) -> HostTool:
    original = function.func if isinstance(function, functools.partial) else function
    name = getattr(original, "__name__", type(original).__name__)
    if not _NAME.fullmatch(name):
        raise InvalidOption(f"A tool cannot be named {name!r}. Use a def, with up to 48 ASCII letters, digits and _.")
    doc = docstring_parser.parse(inspect.getdoc(original) or "")
    try:
        arguments = _arguments_type(function, original, {p.arg_name: p.description for p in doc.params})
        schema = schema_of(arguments)
    except (TypeError, NameError, ValueError) as error:
        raise InvalidOption(f"The parameters of the tool {name} have no JSON schema: {error}.") from None
    del schema["title"]

    async def call(input: dict[str, Any]) -> tuple[str, bool]:
        try:
            given = msgspec.structs.asdict(from_json(input, arguments))
        except ValueError as error:
            return f"The arguments are not valid: {error}", True
        try:
            keywords = {key: value for key, value in given.items() if key in input}
            return to_text(await call_handler(functools.partial(function, **keywords))), False
        except (Exception, SystemExit) as error:
            log.exception("The tool %s failed", name)
            return f"{type(error).__name__}: {error}", True

    return HostTool(name, (doc.description or name).strip(), schema, call)


def _arguments_type(function: Callable[..., Any], original: Any, descriptions: dict[str, str | None]) -> type:
    hints = typing.get_type_hints(original if inspect.isroutine(original) else original.__call__, include_extras=True)
    # What a partial has bound is the host's business: the model can neither see nor change it.
    bound = function.keywords if isinstance(function, functools.partial) else {}
    fields: list[Any] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{parameter} cannot be passed by name")
        if name not in bound:
            annotation = hints.get(name, Any)
            for extra in getattr(annotation, "__metadata__", ()):
                if type(extra).__module__.startswith(("pydantic", "annotated_types")):  # They would go unchecked.
                    raise TypeError(f"{name} has pydantic constraints; put it in a model, or use msgspec.Meta")
            if descriptions.get(name):
                annotation = Annotated[annotation, msgspec.Meta(description=descriptions[name])]
            optional = parameter.default is not parameter.empty
            fields.append((name, annotation, _shown_default(parameter.default)) if optional else (name, annotation))
    return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)


def _shown_default(default: Any) -> Any:
    """The function applies its own defaults; the schema shows only the plain ones."""
    return default if isinstance(default, bool | int | float | str | None) else msgspec.field(default_factory=object)
