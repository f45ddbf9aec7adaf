"""A model endpoint on loopback that follows scripts, so that real CLIs run without an account."""

import contextlib
import itertools
import json
import re
import threading
import time
from collections.abc import Iterable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

import attrs

from hagicode.plugin import as_dict, as_dicts
from hagicode_testing._dialects import dialect_for
from hagicode_testing._dialects.common import Json
from hagicode_testing._script import TOKENS_IN, Cut, Fail, Message, Scripts, Step

_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
_BEFORE_A_CUT_SECONDS = 0.3  # A client that meets the end at once may never show the text before it.


@attrs.frozen
class ModelRequest:
    """One call that the model got. `headers` have lower-case names."""

    model: str
    messages: tuple[Message, ...]
    body: dict[str, Any] = attrs.field(repr=False)
    headers: Mapping[str, str] = attrs.field(repr=False)
    path: str = attrs.field(default="", kw_only=True, eq=False)

    @property
    def text(self) -> str:
        """Every message, the system prompt included."""
        return "\n".join(message.text for message in self.messages)

    @property
    def tools(self) -> set[str]:
        """The names of the tools on offer, with `namespace/` before a grouped one."""
        tools = [tool for holder in _tool_lists(self.body) for tool in as_dicts(holder.get("tools"))]
        return {name for tool in tools for name in _names_in(tool)}


class ScriptedModel:
    """Speaks the APIs of Anthropic, OpenAI (chat and responses) and Gemini. Without a script it says pong."""

    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        self._scripts = Scripts()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def script(self, prompt: str, *steps: Step) -> str:
        """Plays `steps`, one for each model call, after a user message that contains `prompt`. Returns `prompt`."""
        self._scripts.add(prompt, steps)
        return prompt

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()


def _tool_lists(body: Json) -> list[Json]:
    """Codex lists the tools of its own models among the input."""
    added = [item for item in as_dicts(body.get("input")) if item.get("type") == "additional_tools"]
    return [body, *added] if body.get("tools") else added


def _names_in(tool: Json) -> list[str]:
    if tool.get("type") == "namespace":
        return [f"{tool.get('name')}/{name}" for inner in as_dicts(tool.get("tools")) for name in _names_in(inner)]
    if "functionDeclarations" in tool:
        return [name for inner in as_dicts(tool["functionDeclarations"]) for name in _names_in(inner)]
    # A tool that the endpoint itself runs has only a type, or in Gemini's dialect only a key.
    name = tool.get("name") or as_dict(tool.get("function")).get("name") or tool.get("type")
    return [name] if name else list(tool)


class _Server(ThreadingHTTPServer):
    model: ScriptedModel
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # An interrupted CLI drops its request.
            super().handle()

    def do_GET(self) -> None:
        if urlsplit(self.path).path.endswith("/models"):
            self._send(200, {"object": "list", "data": [{"object": "model", "id": "scripted"}]})
        else:
            self._send_error(404, "The scripted model has no such route.")

    def do_POST(self) -> None:
        path = urlsplit(self.path).path
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (dialect := dialect_for(path)) is None:  # CLIs also ask for token counts.
            return self._send(200, {"input_tokens": TOKENS_IN, "totalTokens": TOKENS_IN})
        try:
            body = json.loads(raw)
            messages = tuple(dialect.messages(body))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return self._send_error(400, f"The scripted model cannot read this request: {error!r}")
        named_in_path = re.search(r"/models/(.+):", path)
        name = named_in_path[1] if named_in_path else body.get("model", "scripted")
        headers = {key.lower(): value for key, value in self.headers.items()}
        self.server.model.requests.append(ModelRequest(name, messages, body, headers, path=path))
        reply = self.server.model._scripts.reply(messages, offers_tools=bool(_tool_lists(body)))
        if isinstance(reply, Fail):
            details = {"message": reply.message or f"scripted failure {reply.status}"}
            self._send_error(reply.status, **(dialect.TOO_LONG if reply.too_long else details))
        elif body.get("stream") or ":stream" in path:
            last = [dialect.OVERLOAD] if reply.cut == "overload" else []
            self._send_stream(itertools.chain(dialect.stream(reply, name), last), reply.cut)
        else:
            self._send(200, dialect.whole(reply, name))

    def _send_error(self, status: int, /, message: str, **more: str) -> None:
        error = {"code": status, "message": message, "type": _ERROR_TYPES.get(status, "api_error"), **more}
        self._send(status, {"type": "error", "error": error})

    def _send(self, status: int, document: Json) -> None:
        payload = json.dumps(document).encode()
        self._begin(status, {"Content-Type": "application/json", "Content-Length": str(len(payload))})
        self.wfile.write(payload)

    def _send_stream(self, events: Iterable[Json | str], cut: Cut | None) -> None:
        self.protocol_version = "HTTP/1.1"  # In chunks, so that a client can tell a broken stream from a finished one.
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked", "Connection": "close"})
        for event in events:
            lines = [f"data: {event if isinstance(event, str) else json.dumps(event)}", "", ""]
            if isinstance(event, dict) and "type" in event:
                lines.insert(0, f"event: {event['type']}")
            self._send_chunk("\n".join(lines).encode())
        if cut:
            time.sleep(_BEFORE_A_CUT_SECONDS)
        if cut != "drop":
            self._send_chunk(b"")

    def _send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
