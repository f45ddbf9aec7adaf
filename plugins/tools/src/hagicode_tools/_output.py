"""Asks for a typed result, and checks it."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from jsonschema import exceptions, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from hagicode import InvalidOption
from hagicode_tools._types import Schema, from_json, schema_of

_PROBLEM_CHARACTERS = 1000


class TypedOutput:
    def __init__(self, output: Any) -> None:
        self._type = None if isinstance(output, Mapping) else output
        try:
            self._wanted: Schema = json.loads(json.dumps(dict(output))) if self._type is None else _of_type(output)
            checker = validators.validator_for(self._wanted)
            checker.check_schema(self._wanted)
        except exceptions.SchemaError as error:
            raise InvalidOption(f"`output` is no valid JSON Schema: {error.message} (at {error.json_path}).") from None
        except (TypeError, NameError) as error:
            raise InvalidOption(f"`output` must be a JSON Schema, or a type that JSON can carry: {error}.") from None
        self._validator = checker(self._wanted, registry=Registry())  # Empty, so that no `$ref` is fetched.
        self._is_wrapped = self._wanted.get("type") != "object"

    @property
    def schema(self) -> Schema:
        """For a CLI's own schema support, which takes only an object."""
        inner = {key: value for key, value in self._wanted.items() if key != "$schema"}
        if not self._is_wrapped:
            return inner
        shared: Schema = {key: inner.pop(key) for key in ("$defs", "definitions") if key in inner}
        wrapper = {"type": "object", "properties": {"value": inner}, "required": ["value"]}
        return {**wrapper, "additionalProperties": False, **shared}

    def ask(self, prompt: str) -> str:
        return f"{prompt}\n\n{self._instruction()}"

    def repair(self, problem: str) -> str:
        return f"Your last answer cannot be used: {problem}\n\n{self._instruction()}"

    def _instruction(self) -> str:
        return f"Give your final answer as JSON alone, valid under this JSON Schema:\n{json.dumps(self._wanted)}"

    def parse(self, text: str, value: Any) -> Any:
        value = _json_in(text) if value is None else value
        try:
            is_wrapper = self._is_wrapped and isinstance(value, dict) and list(value) == ["value"]
            if is_wrapper and self._validator.is_valid(value["value"]):
                value = value["value"]
            error = exceptions.best_match(self._validator.iter_errors(value))
        except Unresolvable as unresolvable:
            raise InvalidOption(
                f"The schema refers to {unresolvable.ref}, which it does not hold. Inline it."
            ) from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if error is not None:
            raise ValueError(f"at {error.json_path}, {error.message}"[:_PROBLEM_CHARACTERS])
        return value if self._type is None else from_json(value, self._type)


def _of_type(output: Any) -> Schema:
    if isinstance(output, str):
        raise TypeError("this is text; parse it with json.loads first")
    return schema_of(output)


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def _json_in(text: str) -> Any:
    """Models wrap JSON in a code fence or a sentence, even when told not to."""
    fenced = text.split("```")[1::2]
    starts = [at for at in (text.find("{"), text.find("[")) if at >= 0]
    outermost = text[min(starts, default=0) : max(text.rfind("}"), text.rfind("]")) + 1]
    for candidate in (text, *(re.sub(r"^[A-Za-z]*\s", "", block) for block in reversed(fenced)), outermost):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(candidate, parse_constant=_refuse)
    raise ValueError("it holds no JSON")
