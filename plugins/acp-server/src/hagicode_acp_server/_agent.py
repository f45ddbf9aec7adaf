"""The protocol's methods."""

import logging
from importlib import metadata
from typing import Any

from anyio.abc import TaskGroup

import hagicode
from hagicode import HagicodeError, InvalidOption
from hagicode.plugin import Frame, Provider, as_dict, as_str
from hagicode_acp import ACP_VERSION
from hagicode_acp_server._aliases import own_id
from hagicode_acp_server._chat import Chat
from hagicode_acp_server._params import folder_of, prompt_of, servers_of
from hagicode_acp_server._peer import NO_METHOD, NOT_FOUND, Peer, Refusal

_DEFAULT = "default"
_NEEDS = {
    "session/load": {"resume", "history"},
    "session/resume": {"resume"},
    "session/list": {"sessions"},
    "session/set_config_option": {"model"},
}
log = logging.getLogger("hagicode")


class Agent:
    def __init__(self, peer: Peer, tasks: TaskGroup, provider: Provider, options: dict[str, Any]) -> None:
        self._peer, self._tasks, self._provider, self._options = peer, tasks, provider, options
        self._chats: dict[str, Chat] = {}
        self._models: dict[str, dict[str, str]] = {}  # By folder.
        self._has_forms = False

    def _can(self, method: str) -> bool:
        return _NEEDS.get(method, set()) <= self._provider.capabilities

    async def handle(self, method: str, params: Frame) -> Frame:
        match method if self._can(method) else None:
            case "initialize":
                self._has_forms = "form" in as_dict(as_dict(params.get("clientCapabilities")).get("elicitation"))
                return self._hello()
            case "session/new" | "session/resume" | "session/load":
                return await self._open(method, params)
            case "session/list":
                return await self._list(params)
            case "session/prompt":
                return await self._chat(params).prompt(*prompt_of(params))
            case "session/set_config_option":
                return await self._configure(self._chat(params), params)
            case "session/cancel":
                await self._chat(params).cancel()
            case "session/close":
                await self._chats.pop(self._chat(params).id).close()
            case _:
                raise Refusal(NO_METHOD, f"{self._provider.name} has no method {method[:100]!r} here.")
        return {}

    def _chat(self, params: Frame) -> Chat:
        if (chat := self._chats.get(as_str(params.get("sessionId")))) is None:
            raise Refusal(NOT_FOUND, "No open session has this id. Load or resume it first.")
        return chat

    def _hello(self) -> Frame:
        able = self._provider.capabilities
        abilities = {
            "loadSession": self._can("session/load"),
            "promptCapabilities": {"image": "images" in able, "embeddedContext": True},
            "mcpCapabilities": {"http": "mcp_servers" in able},
            "sessionCapabilities": {name: {} for name in ("list", "resume", "close") if self._can(f"session/{name}")},
        }
        version = metadata.version("hagicode-acp-server")
        about = {"name": "hagicode", "title": self._provider.title or self._provider.name, "version": version}
        return {"protocolVersion": ACP_VERSION, "agentCapabilities": abilities, "agentInfo": about, "authMethods": []}

    async def _open(self, method: str, params: Frame) -> Frame:
        id: str | None = None
        options: dict[str, Any] = self._options | {"cwd": folder_of(params)}
        if method != "session/new" and not (id := as_str(params.get("sessionId"))):
            raise InvalidOption(f"{method} needs a `sessionId`.")
        if servers := servers_of(params):
            if twice := sorted(servers.keys() & options.get("mcp_servers", {}).keys()):
                raise InvalidOption(f"The MCP server {twice[0]!r} is on the command line too. Rename one.")
            options["mcp_servers"] = {**options.get("mcp_servers", {}), **servers}
        if id in self._chats:
            await self._chats.pop(id).close()
        name, past = self._provider.name, []
        if id and method == "session/load":
            past = await hagicode.history(name, own_id(name, id), **options)
        chat = Chat(self._peer, self._tasks, self._provider, options, has_forms=self._has_forms)
        await (chat.take_up(id, is_known=bool(past)) if id else chat.begin())
        self._chats[chat.id] = chat
        for event in past:
            await chat.show(event)
        return {"configOptions": await self._config(chat)} | ({} if id else {"sessionId": chat.id})

    async def _list(self, params: Frame) -> Frame:
        cwd = None if params.get("cwd") is None else folder_of(params)
        found = await hagicode.sessions(self._provider.name, **self._options | {"cwd": cwd})
        rows = [
            {"sessionId": s.id, "cwd": s.cwd or cwd, "title": s.title, "updatedAt": s.updated and s.updated.isoformat()}
            for s in found
        ]
        return {"sessions": [row for row in rows if row["cwd"]]}

    async def _config(self, chat: Chat) -> list[Frame]:
        if not self._can("session/set_config_option"):
            return []
        if (cwd := chat.options["cwd"]) not in self._models:
            self._models[cwd] = await self._offered(cwd)
        current = chat.options.get("model") or _DEFAULT
        choices = [{"value": id, "name": name} for id, name in ({current: current} | self._models[cwd]).items()]
        option = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        return [option | {"currentValue": current, "options": choices}]

    async def _offered(self, cwd: str) -> dict[str, str]:
        first = self._options.get("model") or _DEFAULT
        try:
            models = await hagicode.models(self._provider.name, **self._options | {"cwd": cwd})
        except HagicodeError as error:  # The session works without the list.
            log.warning("The models cannot be listed: %s", error)
            models = []
        return {first: first} | {model.id: model.title for model in models}

    async def _configure(self, chat: Chat, params: Frame) -> Frame:
        if params.get("configId") != "model" or not (model := as_str(params.get("value"))):
            raise InvalidOption("The only config option is `model`, and its value is a model's id.")
        await chat.use_model(None if model == _DEFAULT else model)
        return {"configOptions": await self._config(chat)}
