"""Streams a chat's events, and takes approvals from another request: AGENT=claude uvicorn web:app"""

import contextlib
import os

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

import hagicode

running: dict[str, hagicode.Session] = {}


@contextlib.asynccontextmanager
async def lifespan(app):
    async with hagicode.Pool(max_sessions=20) as pool:
        yield {"pool": pool}


async def send_prompt(request):
    chat, prompt = request.path_params["chat"], (await request.json())["prompt"]
    lease = request.state.pool.session(os.environ["AGENT"], key=chat, on_permission=hagicode.defer)

    async def events():
        # When the client goes away, these blocks are left, and that stops the agent.
        async with lease as session, session.stream(prompt) as turn:
            running[chat] = session
            try:
                async for event in turn:
                    yield f"data: {hagicode.event_to_json(event)}\n\n"
            finally:
                if running.get(chat) is session:
                    del running[chat]

    return StreamingResponse(events(), media_type="text/event-stream")


async def decide(request):
    session, allow = running.get(request.path_params["chat"]), (await request.json())["allow"] is True
    applied = session is not None and await session.answer(request.path_params["id"], allow)
    return JSONResponse({"applied": applied}, status_code=200 if applied else 404)


routes = [
    Route("/chats/{chat}", send_prompt, methods=["POST"]),
    Route("/chats/{chat}/requests/{id}", decide, methods=["POST"]),
]
app = Starlette(routes=routes, lifespan=lifespan)
