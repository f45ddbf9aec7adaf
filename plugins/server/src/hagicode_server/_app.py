"""The FastAPI app: the routes, the page's files, and one shape for every error."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route

from hagicode import HagicodeError, UsageError
from hagicode_server._refusal import Refusal, too_large
from hagicode_server._routes import router
from hagicode_server._store import Unwritable

# Not from `mimetypes`, which on Windows takes them from the registry.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = Path(__file__).with_name("page").iterdir()
PAGE = {"/" if file.suffix == ".html" else f"/page/{file.name}": file for file in _FILES if file.suffix in _TYPES}


def make_app(lifespan: Any, max_body: int) -> FastAPI:
    async def explain(request: Request, error: Exception) -> Response:
        refusal = _refusal(error, max_body)
        headers = dict(refusal.headers or {})
        if refusal.status_code == 405:  # The router names only the methods of the first route with this path.
            headers["Allow"] = ", ".join(_methods(request)) or headers["Allow"]
        return JSONResponse({"detail": refusal.detail}, refusal.status_code, headers)

    app = FastAPI(
        title="hagicode",
        version="1",
        lifespan=lifespan,
        max_body_size=max_body,
        docs_url=None,  # These pages load scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, HagicodeError, Unwritable), explain),
    )
    app.state.chats = None
    app.include_router(router)
    for path, file in PAGE.items():
        app.add_route(path, _serving(file), ["GET"], include_in_schema=False)
    return app


def _methods(request: Request) -> list[str]:
    routes = [route for route in router.routes if isinstance(route, Route)]
    fitting = [route for route in routes if route.matches(request.scope)[0] is not Match.NONE]
    return sorted({method for route in fitting for method in route.methods or ()})


def _serving(file: Path) -> Any:
    async def send(request: Request) -> Response:
        return Response(file.read_bytes(), media_type=_TYPES[file.suffix])

    return send


def _refusal(error: Exception, max_body: int) -> HTTPException:
    match error:
        case HTTPException(status_code=413):
            return too_large(max_body)
        case HTTPException():
            return error
        case RequestValidationError():
            return Refusal(422, " ".join(map(_fault, error.errors()[:5])))
        case UsageError():
            return Refusal(422, str(error))
    return Refusal(507 if isinstance(error, Unwritable) else 503, str(error))


def _fault(error: dict[str, Any]) -> str:
    """Without the value, which may be long or a key."""
    if error["type"] == "json_invalid" or isinstance(error.get("input"), bytes):
        return "The body must be a JSON object, with `Content-Type: application/json`."
    place = ".".join(map(str, error["loc"][1:] or error["loc"]))[:100]
    if error["type"] == "extra_forbidden":
        return f"A client cannot set `{place}`. Leave it out."
    return f"`{place}`: {error['msg'].removeprefix('Value error, ')}."
