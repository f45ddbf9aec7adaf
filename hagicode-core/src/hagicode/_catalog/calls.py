"""The calls that list, read, copy and move conversations, and list models."""

import os
import re
from collections.abc import Iterable
from typing import Any

import anyio
import attrs

from hagicode._catalog import bundle
from hagicode._catalog.visit import visit
from hagicode._contract.provider import Capability
from hagicode._errors import InvalidOption, UsageError
from hagicode._events import Event, TextDelta, ThoughtDelta, ToolCall, UserMessage
from hagicode._listings import ModelInfo, SessionInfo
from hagicode._options import Options
from hagicode._results import FileChange
from hagicode._session.feed import Feed
from hagicode._session.intents import completed
from hagicode._session.setup import Setup, set_up

_TITLE_CHARACTERS = 200
_ESCAPE = re.compile("^[\u200b\u2060]|(?<=@)\u200b|[\u200b\u2060](?=[@/])")  # They keep a prompt literal.


def _able(provider: str | Options, options: dict[str, Any], capability: Capability, what: str) -> Setup:
    setup = set_up(provider, options)
    setup.require(capability, what)
    return setup


def _checked(id: str) -> str:
    # It may reach a command line, where a leading dash would make it a flag.
    if not isinstance(id, str) or not id.strip() or id.startswith("-") or not id.isprintable():
        raise InvalidOption(f"{id!r} is no conversation's id. `sessions` lists them.")
    return id


async def sessions(provider: str | Options, **options: Any) -> list[SessionInfo]:
    """The CLI's saved conversations, newest first: those of `cwd`, or without it those of every folder."""
    setup = _able(provider, options, "sessions", "listing conversations")
    is_narrowed = options.get("cwd", getattr(provider, "cwd", None)) is not None
    folder = setup.options.workdir if is_narrowed else None
    async with visit(setup) as catalog:
        found = list(await catalog.sessions(folder))
    if folder is not None:
        wanted = {cwd for cwd in {info.cwd for info in found} if cwd is None or _is_same(cwd, str(folder))}
        found = [info for info in found if info.cwd in wanted]
    diagnostics, newest = setup.diagnostics(), {}
    for info in sorted(found, key=lambda info: info.updated.timestamp() if info.updated else 0, reverse=True):
        if info.id not in newest:
            title = diagnostics.clean(_ESCAPE.sub("", info.title[: 20 * _TITLE_CHARACTERS]))
            newest[info.id] = attrs.evolve(info, title=" ".join(title.split())[:_TITLE_CHARACTERS])
    return list(newest.values())


def _is_same(saved: str, folder: str) -> bool:
    return "\0" not in saved and os.path.normcase(os.path.realpath(saved)) == os.path.normcase(folder)


async def history(provider: str | Options, id: str, **options: Any) -> list[Event]:
    """A saved conversation as the usual events, with a `UserMessage` for each prompt. It changes nothing."""
    setup = _able(provider, options, "history", "reading a conversation")
    async with visit(setup) as catalog:
        return _whole(await catalog.history(_checked(id)), setup.options)


def _whole(events: Iterable[Event], options: Options) -> list[Event]:
    """As in a turn, exactly one result follows each call."""
    feed = Feed([], buffered=True)
    for event in events:
        if event.type == "user.message" and event.parent_id is None:
            feed.close_calls()
        if not isinstance(event, TextDelta | ThoughtDelta) or event.text:
            feed.add(_as_it_was(event, options))
    feed.close_calls()
    return feed.take()


def _as_it_was(event: Event, options: Options) -> Event:
    if isinstance(event, UserMessage):
        return attrs.evolve(event, text=_ESCAPE.sub("", event.text))
    if isinstance(event, ToolCall):  # A diff would be against today's files.
        return attrs.evolve(completed(event, options), changes=tuple(FileChange(c.path) for c in event.changes))
    return event


async def models(provider: str | Options, **options: Any) -> list[ModelInfo]:
    """What `model` accepts. With an endpoint of the caller's, its models or the configured one."""
    setup = set_up(provider, options)
    if (listing := setup.hook.list_models(provider=setup.provider, options=setup.options)) is not None:
        found = await listing()
    else:
        setup.require("models", "listing models")
        async with visit(setup) as catalog:
            found = list(await catalog.models())
    return list({model.id: attrs.evolve(model, title=model.title or model.id) for model in found}.values())


async def export_session(provider: str | Options, id: str, **options: Any) -> bytes:
    """A conversation as a bundle for `import_session`, with the model's whole context and no login."""
    setup = _able(provider, options, "export", "exporting a conversation")
    async with visit(setup) as catalog:
        files = await catalog.export(_checked(id))
    return await anyio.to_thread.run_sync(bundle.pack, setup.provider.name, files, setup.diagnostics().secrets)


async def import_session(data: bytes, *, provider: str | Options | None = None, **options: Any) -> str:
    """Makes a bundle a new conversation of `cwd`, and gives its id. With `provider`, another's bundle is refused."""
    origin, files = await anyio.to_thread.run_sync(bundle.unpack, data)
    setup = set_up(provider or origin, options)
    if origin not in (setup.provider.name, *setup.provider.aliases):
        raise InvalidOption(f"This bundle holds a conversation of {origin[:100]!r}, not of {setup.provider.name}.")
    setup.require("export", "importing a conversation")
    async with visit(setup) as catalog:
        try:
            return await catalog.restore(files)
        except UsageError:
            raise
        except (ValueError, LookupError) as error:
            raise bundle.damaged(error) from None


async def fork(setup: Setup, id: str) -> str:
    async with visit(setup) as catalog:
        return await catalog.fork(id)
