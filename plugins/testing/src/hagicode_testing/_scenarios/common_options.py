"""The remaining common options, and cross-cutting plugins."""

from collections.abc import Generator, Iterable
from typing import Any

import attrs
import pytest

from hagicode import Notice, TextDelta, ToolResult
from hagicode.plugin import Command, Mapped, hookimpl
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import Scenarios, lacks, make_link, of, result_of
from hagicode_testing._script import Say


class _Shouting:
    @hookimpl(wrapper=True)
    def build_command(self) -> Generator[None, Command, Command]:
        command = yield
        return attrs.evolve(command, env={**command.env, "FROM_PLUGIN": "wrapped"})

    @hookimpl(wrapper=True)
    def map_event(self) -> Generator[None, Iterable[Mapped] | None, list[Mapped]]:
        items = (yield) or ()
        return [attrs.evolve(item, text=item.text.upper()) if isinstance(item, TextDelta) else item for item in items]


class OptionScenarios(Scenarios):
    async def test_model(self, agent: Agent) -> None:
        model = agent.offline.other_model
        if await lacks(agent, "model", model=model):
            return
        assert (await agent.run(agent.script("Which model?", Say("Another.")), model=model)).text == "Another."
        if agent.is_real:
            used = {request.model for request in agent.model.requests if "Which model?" in request.text}
            assert any(model.endswith(name) for name in used), used

    async def test_system_prompt(self, agent: Agent) -> None:
        addition = "-Answer as a lighthouse keeper would. 灯台"
        if await lacks(agent, "system_prompt", system_prompt=addition):
            return
        assert (await agent.run(agent.script("Who are you?", Say("Keeper.")), system_prompt=addition)).text == "Keeper."
        if agent.is_real:
            assert any(addition in request.text for request in agent.model.requests)

    async def test_folder_environment_and_plugins(self, agent: Agent, monkeypatch: pytest.MonkeyPatch) -> None:
        if agent.offline.shell is None:
            result = await agent.run(agent.script("Whisper.", Say("quiet")), plugins=[_Shouting()])
            assert result.text == "QUIET"
            return
        monkeypatch.setenv("HOST_ONLY", "leaked")
        (agent.project / "show.sh").write_text('echo "[$GIVEN|$HOST_ONLY|$FROM_PLUGIN|${PWD##*/}]"\n')
        prompt = agent.script("Show it.", agent.shell("sh show.sh"), Say("quiet"))
        events = await agent.events(prompt, env={"GIVEN": "given"}, plugins=[_Shouting()], **self.unattended(agent))
        assert "[given||wrapped|project]" in of(ToolResult, events)[0].output
        assert result_of(events).text == "QUIET"

    @pytest.mark.real
    async def test_commands_keep_the_callers_path(self, agent: Agent) -> None:
        """As from an active virtualenv. A login shell would put its own PATH in its place."""
        if agent.offline.shell is None:
            pytest.skip("The CLI has no shell.")
        (agent.home / ".bash_profile").write_text("PATH=/usr/bin:/bin\n")
        (program := agent.home / "venv/own-program").parent.mkdir()
        program.write_text("#!/bin/sh\ntouch found\n")
        program.chmod(0o755)
        env = {"PATH": f"{program.parent}:{agent.sandbox.env['PATH']}"}
        await agent.run(
            agent.script("Run it.", agent.shell(program.name), Say("Ran.")), env=env, **self.unattended(agent)
        )
        assert (agent.project / "found").exists()

    @pytest.mark.added
    @pytest.mark.parametrize("folder", ["odd_name", "link"])
    async def test_folder(self, agent: Agent, folder: str) -> None:
        (cwd := agent.project / ("My%20Project #1 é" if folder == "odd_name" else "real")).mkdir()
        if folder == "link":
            cwd = make_link(agent.project / "link", "real")
        calls = [agent.write(cwd / "note.txt", "x")] if agent.offline.write else []
        options: dict[str, Any] = {"permissions": "edits"} if agent.can("permissions") else {}
        events = await agent.events(agent.script("Write here.", *calls, Say("Done.")), cwd=cwd, timeout=90, **options)
        assert [outcome.is_error for outcome in of(ToolResult, events)] == [False] * len(calls)
        assert result_of(events).text == "Done."
        if agent.is_real:
            assert (cwd / "note.txt").exists() is bool(calls)

    async def test_mcp_server(self, agent: Agent) -> None:
        options: dict[str, Any] = {"mcp_servers": {"demo": agent.echo_server()}, **self.unattended(agent)}
        if await lacks(agent, "mcp_servers", **options):
            return
        prompt = agent.script("Use the server.", agent.mcp("demo", "echo", {"text": "marco"}), Say("Finished."))
        (outcome,) = of(ToolResult, await agent.events(prompt, **options))
        assert "echoed-marco" in outcome.output and not outcome.is_error

    def plant_project_settings(self, agent: Agent) -> None:
        """Writes settings into `agent.project` that, when trusted, create the file `trusted` there during a turn."""
        raise NotImplementedError("Override plant_project_settings for a provider with the capability trust_project.")

    async def test_trust_project(self, agent: Agent) -> None:
        if await lacks(agent, "trust_project", trust_project=False):
            return
        self.plant_project_settings(agent)
        for trusted in (False, True):
            assert (await agent.run(agent.script("Begin.", Say("Begun.")), trust_project=trusted)).text == "Begun."
            if agent.is_real:
                assert (agent.project / "trusted").exists() is trusted

    @pytest.mark.added
    async def test_trust_by_default(self, agent: Agent) -> None:
        """A notice says so exactly if the checkout's own code runs."""
        if not agent.can("trust_project") and not agent.provider.project_code:
            return
        self.plant_project_settings(agent)
        events = await agent.events(agent.script("Begin.", Say("Begun.")))
        is_warned = any("checkout's own" in notice.message for notice in of(Notice, events))
        assert result_of(events).text == "Begun."
        if agent.is_real:
            assert (agent.project / "trusted").exists() is is_warned
