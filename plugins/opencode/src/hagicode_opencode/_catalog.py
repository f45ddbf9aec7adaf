"""Saved conversations and models, through the server of either line."""

import json
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import attrs

from hagicode import Event, InvalidOption, ModelInfo, SessionInfo, UserMessage
from hagicode.plugin import Catalog, Frame, as_dict, as_dicts, as_int, as_str
from hagicode_opencode._api import Api
from hagicode_opencode._driver import OpenCodeDriver
from hagicode_opencode._folders import as_line_1_reads
from hagicode_opencode._history import events_of
from hagicode_opencode._options import OpenCodeOptions
from hagicode_opencode._state import request

_PAGE = 500
_ALL = 10**6
_OUR_TITLE = attrs.fields(OpenCodeOptions).title.default
_MOST_RETITLED = 50  # Each takes a request.
_KEPT = ("title", "slug", "version", "projectID", "cost", "tokens")  # Not its permissions, agent or parent.
_ID = re.compile(r"(?:msg|prt)_\w{1,100}")


class _Reader(OpenCodeDriver):
    api: Api

    async def open(self) -> None:
        await self.reach()
        self.api = self._api


class OpenCodeCatalog(Catalog[OpenCodeOptions]):
    async def _server(self) -> Api:
        return (await self.cli.connect(_Reader)).api

    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        api = await self._server()
        found = [_described(info) for info in await _listed(api) if not info.get("parentID")]
        found = [info for info in found if folder is None or info.cwd == str(folder)]
        untitled = [position for position, info in enumerate(found) if info.title == _OUR_TITLE]
        for position in untitled[:_MOST_RETITLED]:
            events = events_of(await _whole(api, found[position].id), self.options.workdir)
            if prompt := next((event.text for event in events if isinstance(event, UserMessage)), ""):
                found[position] = attrs.evolve(found[position], title=prompt)
        return found

    async def history(self, id: str) -> Iterable[Event]:
        return events_of(await _whole(await self._server(), id), self.options.workdir)

    async def models(self) -> Iterable[ModelInfo]:
        if (api := await self._server()).line == 2:
            models = as_dicts(as_dict(await api.call(request("GET", "/api/model"))).get("data"))
        else:
            providers = as_dicts(as_dict(await api.call(request("GET", "/config/providers"))).get("providers"))
            models = [as_dict(model) for provider in providers for model in as_dict(provider.get("models")).values()]
        return [
            ModelInfo(f"{model.get('providerID')}/{model.get('id')}", as_str(model.get("name"))) for model in models
        ]

    async def export(self, id: str) -> Mapping[str, bytes]:
        return await _exported(await self._server(), id)

    async def restore(self, files: Mapping[str, bytes]) -> str:
        return await self._restore(await self._server(), files)

    async def fork(self, id: str) -> str:
        return await self._restore(api := await self._server(), await _exported(api, id))

    async def _restore(self, api: Api, files: Mapping[str, bytes]) -> str:
        if list(files) == [f"line-{3 - api.line}.json"]:
            raise InvalidOption(f"This bundle is of OpenCode {3 - api.line}.x, which {api.line}.x cannot import.")
        copy = _copied(as_dict(json.loads(files[f"line-{api.line}.json"])))
        id, place = copy["info"]["id"], {"directory": api.directory}
        if api.line == 2:
            copy["info"]["location"] = copy["location"] = place
            response = await api.send(request("POST", "/api/experimental/session/import", body=copy))
            if response.status != 200:
                raise ValueError(f"OpenCode does not take it: {json.dumps(response.body)[:300]}")
            return str(id)

        def arguments(scratch: Path) -> list[str]:
            (scratch / "copy.json").write_text(json.dumps(copy | {"info": copy["info"] | place}), encoding="utf-8")
            return ["import", str(scratch / "copy.json")]

        result = await self.cli.run(arguments)
        if result.exit_code != 0 or id not in result.stdout:
            await api.send(request("DELETE", "/session/{}", id))  # It writes message by message.
            raise ValueError(f"OpenCode does not take it: {(result.stderr or result.stdout).strip()[-300:]}")
        return str(id)


async def _listed(api: Api) -> list[Frame]:
    """Newest first."""
    if api.line == 1:  # Its cursor is a time, which would skip the others of that millisecond.
        return as_dicts(await api.call(request("GET", "/experimental/session") | {"query": {"limit": str(_ALL)}}))
    found: list[Frame] = []
    query = {"limit": str(_PAGE)}
    while True:
        page = as_dict(await api.call(request("GET", "/api/session") | {"query": query}))
        found += (rows := as_dicts(page.get("data")))
        if not rows or not (cursor := as_str(as_dict(page.get("cursor")).get("next"))):
            return found
        query = {"limit": str(_PAGE), "cursor": cursor}


def _described(info: Frame) -> SessionInfo:
    cwd = as_str(as_dict(info.get("location")).get("directory")) or as_line_1_reads(as_str(info.get("directory")))
    at = as_int(as_dict(info.get("time")).get("updated"))
    updated = None if at is None else datetime.fromtimestamp(at / 1000, UTC)
    return SessionInfo(as_str(info.get("id")), as_str(info.get("title")), cwd or None, updated)


async def _whole(api: Api, id: str) -> Frame:
    if api.line == 2:
        return as_dict(
            (await api.find_session(id, request("GET", "/api/experimental/session/{}/export", id))).get("data")
        )
    info = await api.find_session(id, request("GET", "/session/{}", id))
    return {"info": info, "messages": await api.call(request("GET", "/session/{}/message", id))}


async def _exported(api: Api, id: str) -> dict[str, bytes]:
    whole = await _whole(api, id)
    whole["info"] = {key: value for key, value in as_dict(whole.get("info")).items() if key in _KEPT}
    return {f"line-{api.line}.json": json.dumps(whole, ensure_ascii=False).encode()}


def _copied(whole: Frame) -> Frame:
    """Every id is new: all conversations share one database, and an import overwrites the row of an id that exists."""
    now, messages = time.time_ns() // 10**6, as_dicts(whole.get("messages"))
    id = f"ses_{~(now << 12) % 2**48:012x}{secrets.token_hex(7)}"
    rows = [row for m in messages for row in (as_dict(m.get("info", m)), *as_dicts(m.get("parts")))]
    if not rows or not all(_ID.fullmatch(as_str(row.get("id"))) for row in rows):
        raise ValueError("it holds no messages, or one without an id")
    renamed = {row["id"]: row["id"][:16] + secrets.token_hex(7) for row in rows}  # The start keeps them in order.
    for row in rows:
        if "messageID" in row and as_str(row["messageID"]) not in renamed:
            raise ValueError("a part belongs to no message")
        if "sessionID" in row:
            row["sessionID"] = id
    info = {key: value for key, value in as_dict(whole.get("info")).items() if key in _KEPT}
    return {"info": info | {"id": id, "time": {"created": now, "updated": now}}, "messages": _with(renamed, messages)}


def _with(renamed: Mapping[str, str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with(renamed, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with(renamed, item) for item in value]
    return renamed.get(value, value) if isinstance(value, str) else value
