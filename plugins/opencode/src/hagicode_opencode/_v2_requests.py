"""What OpenCode 2.x asks, and the answers to it."""

import os
from urllib.parse import urlencode

from hagicode import Allow, Deny, PermissionRequest, Question, QuestionRequest
from hagicode.plugin import Answer, Frame, Request, Send, as_dict, as_dicts, as_list, as_str, choices_of, parse_frame
from hagicode_opencode._asking import Ask, judged, marked
from hagicode_opencode._state import Asked, State, request, session_of

_ACTIONS_ON_PATHS = ("edit", "read", "external_directory")
_DECLINED = "The user did not answer."


def permission_asked(data: Frame, directory: str, state: State) -> PermissionRequest | Send:
    action, call_id = as_str(data.get("action")), as_str(as_dict(data.get("source")).get("id"))
    resources = [as_str(resource) for resource in as_list(data.get("resources"))]
    # The agent can move its conversation to another folder, so a relative path need not be inside `cwd`.
    paths = (
        [os.path.normpath(os.path.join(directory, name)) for name in resources]
        if directory and action in _ACTIONS_ON_PATHS
        else []
    )
    ask = Ask(
        as_str(data.get("id")), session_of(data), action, resources, call_id, paths, as_dict(data.get("metadata"))
    )
    if isinstance(verdict := judged(ask, state), PermissionRequest):
        return verdict
    asked = Asked(ask.session, call=state.calls.get(call_id))
    return Send(marked(_decision(ask.id, asked, verdict), asked, verdict))


def form_asked(form: Frame, state: State, parent: str | None) -> QuestionRequest:
    id, fields = as_str(form.get("id")), [field for field in as_dicts(form.get("fields")) if not field.get("hidden")]
    state.asked[id] = Asked(as_str(form.get("sessionID")), is_question=True, fields=fields)
    questions = (
        Question(
            as_str(field.get("description") or field.get("title") or field.get("key")),
            as_str(field.get("title")),
            choices_of(field.get("options")),
            field.get("type") == "multiselect",
        )
        for field in fields
    )
    return QuestionRequest(id, tuple(questions), parent_id=parent)


def _form_value(field: Frame, labels: tuple[str, ...]) -> object:
    by_label = {as_str(option.get("label")): as_str(option.get("value")) for option in as_dicts(field.get("options"))}
    values = [by_label.get(label, label) for label in labels]
    if field.get("type") == "multiselect":
        return values
    return values[0] if field.get("type") == "string" else parse_frame(values[0].lower())


def _decision(id: str, asked: Asked, answer: Answer) -> Frame:
    message = (answer.message if isinstance(answer, Deny) else "") or Deny().message
    body = {"decision": "once"} if isinstance(answer, Allow) else {"decision": "reject", "message": message}
    return request("POST", "/api/session/{}/permission/{}/reply", asked.session, id, body=body)


def reply(event: Request, asked: Asked, answer: Answer) -> Frame:
    """A refusal always has a message: without one the turn would end at once, with no word from the model."""
    if isinstance(event, PermissionRequest):
        return _decision(event.id, asked, answer)
    decline = request(
        "DELETE", f"/api/session/{{}}/form/{{}}?{urlencode({'message': _DECLINED})}", asked.session, event.id
    )
    if not isinstance(answer, dict):
        return decline
    values = {
        as_str(field.get("key")): _form_value(field, answer[question.text])
        for field, question in zip(asked.fields, event.questions, strict=False)
        if question.text in answer
    }
    return request("POST", "/api/session/{}/form/{}/reply", asked.session, event.id, body={"answer": values})
