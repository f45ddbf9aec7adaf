"""The routes under /v1."""

import json
from typing import Annotated, Any

import attrs
from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.security import HTTPBearer

import hagicode
from hagicode_server import _bodies as bodies
from hagicode_server._chat import Chat
from hagicode_server._chats import Chats
from hagicode_server._gate import USER
from hagicode_server._refusal import Refusal
from hagicode_server._streams import EventStream, stream
from hagicode_server._turn import CANCELLED


def _problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": bodies.Problem} for status in statuses}


# The gate has checked the token by now. HTTPBearer only puts it into the OpenAPI document.
router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses=_problems(400, 401, 403, 404, 409, 413, 422, 503, 507),
    generate_unique_id_function=lambda route: route.name,
)


async def _chats(request: Request) -> Chats:
    chats: Chats | None = request.app.state.chats
    if chats is None:
        raise Refusal(503, "The server is not open. An app that mounts it must run its `lifespan`.")
    return chats


async def _chat(request: Request, id: str) -> Chat:
    return (await _chats(request)).find(request.scope[USER], id)


AllChats = Annotated[Chats, Depends(_chats)]
OneChat = Annotated[Chat, Depends(_chat)]


def _view(chat: Chat) -> dict[str, Any]:
    requests = [json.loads(hagicode.event_to_json(request)) for request in chat.journal.requests.values()]
    state = "waiting" if requests else "running" if chat.turns else "idle"
    return attrs.asdict(chat.record) | {"state": state, "requests": requests, "last_event": chat.journal.last}


@router.get("/providers")
async def list_providers(chats: AllChats) -> list[bodies.ProviderView]:
    """What a new chat can choose from."""
    return chats.offer.views()


@router.get("/providers/{name}/models")
async def list_models(chats: AllChats, name: str) -> list[bodies.ModelView]:
    """What `model` accepts. The first call starts the CLI."""
    return [bodies.ModelView(id=model.id, title=model.title) for model in await chats.models(name)]


@router.post("/sessions", status_code=201)
async def create_session(request: Request, chats: AllChats, wanted: bodies.NewSession) -> bodies.SessionView:
    """No agent starts until the first turn."""
    return bodies.SessionView(**_view(await chats.create(request.scope[USER], wanted)))


@router.get("/sessions")
async def list_sessions(
    request: Request, chats: AllChats, idle: Annotated[int | None, Query(ge=0)] = None
) -> list[bodies.SessionView]:
    """The latest first. `idle` is the most idle ones to give; the others are always given."""
    own = chats.of(request.scope[USER])
    left_out = set() if idle is None else set([chat for chat in own if not chat.turns][idle:])
    return [bodies.SessionView(**_view(chat)) for chat in own if chat not in left_out]


@router.get("/sessions/{id}")
async def read_session(chat: OneChat) -> bodies.SessionDetail:
    queued = [turn.prompt for turn in chat.turns[1:]]
    return bodies.SessionDetail(**_view(chat), queued=queued, undone=chat.turns_with_changes("undone"))


@router.delete("/sessions/{id}")
async def delete_session(chats: AllChats, chat: OneChat) -> bodies.SessionView:
    """Stops its agent and removes its events. The CLI's own copy of the conversation stays."""
    await chats.delete(chat)
    return bodies.SessionView(**_view(chat))


@router.post("/sessions/{id}/turns", status_code=202, responses=_problems(429))
async def start_turn(
    chat: OneChat,
    order: bodies.NewTurn,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> bodies.Accepted:
    """Answers once the prompt is stored. With the same key, the same prompt runs only once."""
    return bodies.Accepted(turn=await chat.submit(order, idempotency_key))


@router.get(
    "/sessions/{id}/events",
    response_class=EventStream,
    status_code=200,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}
    | {
        status: {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}}
        for status in router.responses
    },
)
async def follow_events(chat: OneChat, last_event_id: Annotated[int, Header(ge=0)] = 0) -> EventStream:
    """Server-sent events, numbered from 1. The stream stays open between turns."""
    if last_event_id > chat.journal.last:
        raise Refusal(409, f"This chat has only {chat.journal.last} events. Follow it again from the start.")
    return stream(chat.journal, last_event_id)


@router.post("/sessions/{id}/requests/{request:path}")
async def answer_request(chat: OneChat, request: str, answer: bodies.Answer) -> bodies.Applied:
    """A late or second answer does not apply."""
    return bodies.Applied(applied=await chat.answer(request, answer))


@router.post("/sessions/{id}/interrupt")
async def interrupt(chat: OneChat) -> bodies.Applied:
    """Cancels the running turn and those that wait, and answers once they have ended."""
    return bodies.Applied(applied=await chat.interrupt(CANCELLED))


@router.post("/sessions/{id}/steer")
async def steer(chat: OneChat, steering: bodies.Steering) -> bodies.Applied:
    """Adds a message to the running turn."""
    await chat.steer(steering.text)
    return bodies.Applied(applied=True)


@router.post("/sessions/{id}/undo")
async def undo(chat: OneChat, undoing: bodies.Undoing | None = None) -> bodies.Undone:
    """Puts back all the files that a turn changed, or none."""
    return bodies.Undone(paths=await chat.undo(undoing.event if undoing else None))
