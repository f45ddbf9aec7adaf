"""An elicitation's form as questions, and their answers as its content."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hagicode import Choice, Question
from hagicode.plugin import Frame, as_dict, as_dicts, as_list, as_str

_YES_NO = [(Choice("Yes"), True), (Choice("No"), False)]


def _fields(params: Frame) -> dict[str, Frame]:
    properties = as_dict(as_dict(params.get("requestedSchema")).get("properties"))
    return {key: as_dict(field) for key, field in properties.items()}


def _choices(field: Frame) -> Sequence[tuple[Choice, Any]]:
    if field.get("type") == "boolean":
        return _YES_NO
    source = as_dict(field.get("items")) or field
    titled = [
        (
            Choice(as_str(item.get("title")) or str(item.get("const")), as_str(item.get("description"))),
            item.get("const"),
        )
        for item in as_dicts(source.get("oneOf") or source.get("anyOf"))
    ]
    return titled or [(Choice(str(value)), value) for value in as_list(source.get("enum"))]


def _texts(message: str, fields: dict[str, Frame]) -> list[str]:
    lines = message.split("\n")
    if list(fields) == [f"q{number}" for number in range(len(lines))]:  # Kimi's form: a line for each question.
        texts = lines
    elif len(fields) == 1 and message:
        texts = [message]
    else:
        labels = [
            as_str(field.get("description")) or as_str(field.get("title")) or key for key, field in fields.items()
        ]
        texts = [f"{message}\n{label}".strip() for label in labels]
    # Answers are keyed by text.
    return [f"{text} ({key})" if texts.count(text) > 1 else text for key, text in zip(fields, texts, strict=True)]


def questions_of(params: Frame) -> tuple[Question, ...]:
    message, fields = as_str(params.get("message")), _fields(params)
    if not fields:
        return (Question(message, options=tuple(choice for choice, _ in _YES_NO)),)
    return tuple(
        Question(text, as_str(f.get("title")), tuple(choice for choice, _ in _choices(f)), f.get("type") == "array")
        for text, f in zip(_texts(message, fields), fields.values(), strict=True)
    )


def _value(field: Frame, text: str) -> Any:
    """Raises `ValueError` for an answer that the field's type cannot hold."""
    choices = _choices(field)
    for fold in (str, str.casefold):
        for choice, value in choices:
            if fold(choice.label) == fold(text):
                return value
    match field.get("type"):
        case "integer":
            return int(text)
        case "number" if math.isfinite(number := float(text)):
            return number
        case "number" | "boolean":
            raise ValueError(text)
    return text


def content_of(params: Frame, answers: Mapping[str, Sequence[str]]) -> Frame | None:
    """`None` if the answers do not fill the form."""
    fields, questions = _fields(params), questions_of(params)
    content = {}
    try:
        if not fields:
            return {} if _value({"type": "boolean"}, answers[questions[0].text][0]) else None
        for (key, field), question in zip(fields.items(), questions, strict=True):
            if values := [_value(field, text) for text in answers.get(question.text, ())]:
                content[key] = values if question.multi_select else values[0]
    except ValueError:
        return None
    required = as_list(as_dict(params.get("requestedSchema")).get("required"))
    return content if all(as_str(key) in content for key in required) else None
