"""Listing, reading, forking and moving conversations, and listing models.

They rest on the files in the CLI's home, which no transcript holds, so they run only on the real CLI.
"""

import base64
import copy
import gzip
import json
from collections.abc import Awaitable, Sequence
from datetime import UTC, datetime, timedelta

import pytest

import hagicode
from hagicode import Event, ToolCall, ToolResult, TurnFailed, Unsupported, UserMessage
from hagicode_testing._agent import Agent
from hagicode_testing._sandbox import Sandbox
from hagicode_testing._scenarios.base import Scenarios, lacks, of, speech
from hagicode_testing._scenarios.conversation import ask_secret, tell_secret
from hagicode_testing._scenarios.prompts import holds_an_image, png
from hagicode_testing._script import Say


async def _cannot(agent: Agent, capability: str, call: Awaitable[object]) -> bool:
    """Whether the provider lacks `capability`. If so, `call` must be refused; if not, it is dropped."""
    if agent.can(capability):
        call.close()  # type: ignore[attr-defined]
        return False
    with pytest.raises(Unsupported):
        await call
    return True


def _on_another_machine(agent: Agent) -> Agent:
    other = copy.copy(agent)
    other.sandbox = Sandbox(agent.provider, agent.home.with_name("far away"), agent.model.url)
    other.home, other.project = other.sandbox.home, other.sandbox.project
    if "confine" in agent._defaults:
        other._defaults = agent._defaults | {"confine": other.sandbox.confinement()}
    return other


def _prompts(events: Sequence[Event]) -> list[str]:
    return [message.text for message in of(UserMessage, events)]


class CatalogScenarios(Scenarios):
    @pytest.mark.real
    async def test_sessions(self, agent: Agent) -> None:
        if await _cannot(agent, "sessions", hagicode.sessions(agent.name, **agent.options())):
            return
        assert await hagicode.sessions(agent.name, **agent.options()) == []
        (beside := agent.home / "beside it, 你好").mkdir()
        prompt = agent.script("Say something.", Say("Something."))
        ids = [(await agent.run(prompt, cwd=str(cwd))).session_id for cwd in (agent.project, beside, agent.project)]
        calls = len(agent.model.requests)
        here = await hagicode.sessions(agent.name, **agent.options())
        assert [(info.id, info.cwd) for info in here] == [(ids[2], str(agent.project)), (ids[0], str(agent.project))]
        for info in here:
            assert info.updated and abs(datetime.now(UTC) - info.updated) < timedelta(minutes=10)
        everywhere = await hagicode.sessions(agent.name, **agent.options(cwd=None))
        assert ([info.id for info in everywhere], len(agent.model.requests)) == (ids[::-1], calls)

    @pytest.mark.real
    async def test_history(self, agent: Agent) -> None:
        if await _cannot(agent, "history", hagicode.history(agent.name, "any", **agent.options())):
            return
        prompts = [
            agent.script("Run it, 你好.", agent.shell("echo out-$((40+2))"), Say("It ran.")),
            agent.script("/and\nthen", Say(" No more.")) + ", @you?",  # Several CLIs get this with escapes.
        ]
        async with agent.session(**self.unattended(agent)) as session:
            id = [await session.run(prompt) for prompt in prompts][-1].session_id or ""
        calls, listed = len(agent.model.requests), await self._listed(agent)
        events = await hagicode.history(agent.name, id, **agent.options())
        assert (_prompts(events), speech(events).replace(" ", "")) == (prompts, "Itran.Nomore.")
        (call,), (result,) = of(ToolCall, events), of(ToolResult, events)
        assert (call.kind, call.command, result.id) == ("execute", "echo out-$((40+2))", call.id)
        assert "out-42" in result.output and not result.is_error
        assert events.index(call) < events.index(result) < events.index(UserMessage(prompts[1]))
        assert await hagicode.history(agent.name, id, **agent.options()) == events
        assert (len(agent.model.requests), await self._listed(agent)) == (calls, listed)
        for path in agent.home.rglob("*.jsonl"):
            if b"It ran." in path.read_bytes():
                with path.open("ab") as file:
                    file.write('{"type":"cut off in 你'.encode()[:-1])
        assert await hagicode.history(agent.name, id, **agent.options()) == events
        with pytest.raises(TurnFailed, match="session_not_found"):
            await hagicode.history(agent.name, self.unknown_id(), **agent.options())

    async def _listed(self, agent: Agent) -> list[hagicode.SessionInfo]:
        return await hagicode.sessions(agent.name, **agent.options()) if agent.can("sessions") else []

    @pytest.mark.real
    async def test_fork(self, agent: Agent) -> None:
        if await lacks(agent, "fork", resume=self.unknown_id(), fork=True):
            return
        (old, telling), (new, retelling) = tell_secret(agent), tell_secret(agent)
        original = (await agent.run(telling)).session_id
        async with agent.session(resume=original, fork=True) as session:
            assert (await session.run(ask_secret(agent))).text == old
            copied = (await session.run(retelling)).session_id
        assert copied and copied != original
        for id, is_copy in [(original, False), (copied, True)]:
            seen = len(agent.model.requests)
            await agent.run(agent.script("Go on.", Say("Going.")), resume=id)
            context = "".join(request.text for request in agent.model.requests[seen:])
            assert (old in context, new in context) == (True, is_copy)
        with pytest.raises(TurnFailed, match="session_not_found"):
            await agent.run("Never sent.", resume=self.unknown_id(), fork=True)

    @pytest.mark.real
    async def test_models(self, agent: Agent) -> None:
        if await _cannot(agent, "models", hagicode.models(agent.name, **agent.options())):
            return
        found = await hagicode.models(agent.name, **agent.options())
        assert found and all(model.id and model.title for model in found)
        assert not agent.model.requests and not await self._listed(agent)
        served = [model for model in found if "scripted" in model.id] or found  # Others may need their maker's login.
        for model in dict.fromkeys([served[0], served[-1]]):
            assert (await agent.run(agent.script("Which?", Say("This one.")), model=model.id)).text == "This one."

    @pytest.mark.real
    @pytest.mark.smoke
    async def test_move(self, agent: Agent) -> None:
        if await _cannot(agent, "export", hagicode.export_session(agent.name, "any", **agent.options())):
            return
        secret, telling = tell_secret(agent)
        original = (await agent.run(telling)).session_id or ""
        data = await hagicode.export_session(agent.name, original, **agent.options())
        files = map(base64.b64decode, json.loads(gzip.decompress(data))["files"].values())
        assert not any(b"not-a-key" in content for content in files)
        far = _on_another_machine(agent)
        ids = [await hagicode.import_session(data, **far.options()) for _ in range(2)]
        assert len(set(ids)) == 2
        assert (await far.run(ask_secret(agent), resume=ids[0])).text == secret
        if agent.can("sessions"):
            assert {(info.id, info.cwd) for info in await self._listed(far)} == {(id, str(far.project)) for id in ids}
        if agent.can("history"):
            assert _prompts(await hagicode.history(agent.name, ids[1], **far.options())) == [telling]
        with pytest.raises(TurnFailed, match="session_not_found"):
            await hagicode.export_session(agent.name, self.unknown_id(), **agent.options())

    @pytest.mark.real
    async def test_move_keeps_images_and_grants_nothing(self, agent: Agent) -> None:
        if not agent.can("export"):
            pytest.skip("It cannot export.")
        (picture := agent.project / "picture.png").write_bytes(png(512))  # Large enough to be stored apart.
        images = [picture] if agent.can("images") else []
        prompt = agent.script("Look and run.", agent.shell("touch first"), Say("Ran."))
        original = (await agent.run(prompt, images=images, **self.unattended(agent))).session_id or ""
        data = await hagicode.export_session(agent.name, original, **agent.options())
        picture.unlink()
        far = _on_another_machine(agent)
        (folder := far.home / "Größe 🙂 a--b" / ("long" * 12) / ("name_" * 10)).mkdir(parents=True)
        id, seen = await hagicode.import_session(data, **far.options(cwd=str(folder))), len(agent.model.requests)
        refused = agent.script("Once more.", self.gated(agent, "touch second"), Say("Refused."))
        await far.events(refused, resume=id, cwd=str(folder))
        assert holds_an_image(agent.model.requests[seen:]) == bool(images)
        allowed = agent.script("And again.", agent.shell("touch third"), Say("Ran."))
        await far.run(allowed, resume=id, cwd=str(folder), **self.unattended(agent))
        assert {"first", "second", "third"} & {path.name for path in folder.iterdir()} == {"third"}
        assert _prompts(await hagicode.history(agent.name, id, **far.options(cwd=str(folder))))[1:] == [
            refused,
            allowed,
        ]
