"""Agents behind your own login: AGENT=claude PASSWORD=... uvicorn web:app"""

import os
import secrets

from fastapi import FastAPI, HTTPException
from fastapi.security import HTTPBasic

from hagicode_server import Server

PASSWORD = os.environ["PASSWORD"].encode()


async def login(request):
    given = await HTTPBasic()(request)
    if not secrets.compare_digest(given.password.encode(), PASSWORD):
        raise HTTPException(401, "Wrong password.", {"WWW-Authenticate": "Basic"})
    return given.username


agents = Server(
    login=login,
    providers=[os.environ["AGENT"]],
    permissions="edits",
    options={"env": {"PASSWORD": None}, "budget": {"tool_calls": 100}},  # With the password, it could approve itself.
)
app = FastAPI(lifespan=agents.lifespan)
app.mount("/agents", agents)
