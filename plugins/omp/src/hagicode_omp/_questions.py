"""Carries answers to OMP's `ask` tool."""

from collections.abc import Mapping, Sequence

from hagicode import Question
from hagicode.plugin import Frame, as_dicts, as_list, as_str

DECLINED = "(no answer: the user declined)"

_OTHER_LABEL = "Other (type your own)"
_OTHER, _DONE = -1, -2

Step = int | str
"""The position to pick in a `select` dialog, or the text for an `editor`."""


def is_question(dialog: Frame) -> bool:
    return dialog.get("method") == "select" and as_list(dialog.get("options"))[-1:] == [_OTHER_LABEL]


def dialog_steps(questions: Sequence[Question], answers: Mapping[str, Sequence[str]]) -> list[Step]:
    """For 18.2.3, which shows one dialog for each pick. Cancelling one would abort the run, so declining is text."""
    steps: list[Step] = []
    for question in questions:
        labels = [choice.label for choice in question.options]
        values = list(dict.fromkeys(answers.get(question.text, [DECLINED])))
        # Among several questions, a multiple choice has no "Done" entry; only free text leaves it.
        if set(values) <= set(labels) and (not question.multi_select or len(questions) == 1):
            steps += [*map(labels.index, values), *([_DONE] if question.multi_select else [])]
        else:
            steps += [_OTHER, ", ".join(values)]
    return steps


def value_for(step: Step, dialog: Frame) -> str | None:
    """What `step` answers to `dialog`, if that is the dialog it was meant for."""
    if isinstance(step, str):
        return step if dialog.get("method") == "editor" else None
    options = as_list(dialog.get("options"))
    return as_str(options[step]) if is_question(dialog) and -len(options) <= step < len(options) else None


def structured_answers(dialog: Frame, answers: Mapping[str, Sequence[str]]) -> list[Frame]:
    """For the `ask` dialog of later versions, which takes them all at once."""
    results = []
    for question in as_dicts(dialog.get("questions")):
        labels = [choice.get("label") for choice in as_dicts(question.get("options"))]
        values = dict.fromkeys(answers.get(as_str(question.get("question")), [DECLINED]))
        result = {"id": question.get("id"), "selectedOptions": [value for value in values if value in labels]}
        if own_words := ", ".join(value for value in values if value not in labels):
            result["customInput"] = own_words
        results.append(result)
    return results
