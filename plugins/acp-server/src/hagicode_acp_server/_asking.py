"""Puts the agent's requests to the client."""

from collections import defaultdict

import anyio

from hagicode import PermissionRequest, Question, QuestionRequest
from hagicode.plugin import Frame, as_dict, as_list
from hagicode_acp_server._peer import Peer
from hagicode_acp_server._updates import described

_CHOICES = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "deny", "name": "Deny", "kind": "reject_once"},
]


class Asker:
    def __init__(self, peer: Peer, cwd: str) -> None:
        self._peer, self._cwd = peer, cwd
        self.session_id = ""
        # By a request's id: set once the client has all that came before it.
        self.caught_up: defaultdict[str, anyio.Event] = defaultdict(anyio.Event)

    async def _ask(self, id: str, method: str, **params: object) -> Frame:
        await self.caught_up[id].wait()
        return await self._peer.call(method, {"sessionId": self.session_id, **params})

    async def on_permission(self, request: PermissionRequest) -> bool:
        call = described(request, self._cwd)
        reply = await self._ask(request.id, "session/request_permission", toolCall=call, options=_CHOICES)
        outcome = as_dict(reply.get("outcome"))
        return (outcome.get("outcome"), outcome.get("optionId")) == ("selected", "allow")

    async def on_question(self, request: QuestionRequest) -> dict[str, list[str]] | None:
        asked = {f"q{number}": question for number, question in enumerate(request.questions)}
        schema = {"type": "object", "properties": {key: _field(q) for key, q in asked.items()}, "required": list(asked)}
        message = "\n".join(question.text for question in request.questions)
        reply = await self._ask(request.id, "elicitation/create", mode="form", message=message, requestedSchema=schema)
        given = as_dict(reply.get("content"))
        if reply.get("action") != "accept" or not all(map(given.get, asked)):
            return None
        return {q.text: [str(word) for word in as_list(given[key]) or [given[key]]] for key, q in asked.items()}


def _field(question: Question) -> Frame:
    about = {"title": question.header or question.text, "description": question.text}
    choices = [{"const": c.label, "title": c.label, "description": c.description} for c in question.options]
    if choices and question.multi_select:
        return {"type": "array", "items": {"anyOf": choices}, **about}
    return {"type": "string", **about, **({"oneOf": choices} if choices else {})}
