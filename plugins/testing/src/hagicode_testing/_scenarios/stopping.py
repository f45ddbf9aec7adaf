"""Stop means stop."""

import contextlib
import json
import subprocess
import sys
import time

import anyio
import pytest

import hagicode
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import Scenarios, lacks, outcomes
from hagicode_testing._script import Say

_SLACK_SECONDS = 2  # On top of each promised deadline, for a busy machine.
_HOST = "import json, sys, hagicode; hagicode.sync.run(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))"


def _long_job(agent: Agent, command: str = "sh beat.sh") -> str:
    """A command that shows it is alive by growing the file `beat`, and one that must never follow it."""
    loop = "i=0; while [ $i -lt 1200 ]; do echo x >> beat; i=$((i+1)); sleep 0.1; done\n"
    (agent.project / "beat.sh").write_text(loop)
    return agent.script("Run the long job.", agent.shell(command), agent.shell("touch next"), Say("Too late."))


async def _assert_stopped(agent: Agent) -> None:
    if agent.is_real:
        size = (agent.project / "beat").stat().st_size
        await anyio.sleep(1)
        assert (agent.project / "beat").stat().st_size == size, "the command still runs"
        assert not (agent.project / "next").exists()


class StoppingScenarios(Scenarios):
    @pytest.mark.parametrize("how", [pytest.param("leave", marks=pytest.mark.smoke), "cancel", "interrupt", "timeout"])
    async def test_stop(self, agent: Agent, how: str) -> None:
        if agent.offline.shell is None:
            pytest.skip("The CLI runs no commands.")
        timeout = None if how != "timeout" else 15 if agent.is_real else 0.5
        async with agent.session(**self.unattended(agent)) as session:
            with anyio.CancelScope() as scope:
                async with session.stream(_long_job(agent), timeout=timeout) as turn:
                    asked_at = time.monotonic() + (timeout or 0)
                    await agent.wait_for_file("beat")
                    asked_at = max(asked_at, time.monotonic())
                    if how == "cancel":
                        scope.cancel()
                        await anyio.sleep_forever()
                    if how == "interrupt":
                        await session.interrupt()
                    if how != "leave":
                        assert [event async for event in turn][-1] == hagicode.TurnEnded(turn.result)
            assert time.monotonic() - asked_at < 1 + _SLACK_SECONDS
            expected = ("failed", "timeout") if timeout else ("cancelled", None)
            assert (turn.result.status, turn.result.error and turn.result.error.kind) == expected
            await _assert_stopped(agent)
            assert (await session.run(agent.script("Now something else.", Say("Fresh.")))).text == "Fresh."

    async def test_interrupt_while_a_request_waits(self, agent: Agent) -> None:
        if await lacks(agent, "permissions", on_permission=hagicode.defer):
            return
        prompt = agent.script("Make the file.", self.gated(agent, "touch made"), Say("Too late."))
        async with agent.session(on_permission=hagicode.defer) as session:
            events = []
            async with session.stream(prompt) as turn:
                async for event in turn:
                    events.append(event)
                    if isinstance(event, hagicode.PermissionRequest):
                        await session.interrupt()
                        assert not await session.answer(event.id, True)
            assert (outcomes(events), turn.result.status) == (["withdrawn"], "cancelled")
            assert (await session.run(agent.script("Now something else.", Say("Fresh.")))).text == "Fresh."
        assert not (agent.project / "made").exists()

    @pytest.mark.real
    async def test_a_nohup_child_ends_with_the_session(self, agent: Agent) -> None:
        if agent.offline.shell is None:
            pytest.skip("The CLI runs no commands.")
        _long_job(agent)
        (agent.project / "daemon.sh").write_text("nohup setsid sh beat.sh >/dev/null 2>&1 &\nsleep 1\n")
        await agent.run(
            agent.script("Start it.", agent.shell("sh daemon.sh"), Say("Started.")), **self.unattended(agent)
        )
        await _assert_stopped(agent)

    @pytest.mark.real
    async def test_a_killed_host_takes_the_agent_along(self, agent: Agent) -> None:
        if agent.offline.shell is None:
            pytest.skip("The CLI runs no commands.")
        options = agent.options(**self.unattended(agent))
        del options["plugins"]
        argv = [sys.executable, "-c", _HOST, agent.name, _long_job(agent), json.dumps(options)]
        async with await anyio.open_process(argv, stdout=subprocess.DEVNULL, stderr=None) as host:
            try:
                await agent.wait_for_file("beat")
            finally:
                with contextlib.suppress(ProcessLookupError):
                    host.kill()
        await anyio.sleep(2)
        await _assert_stopped(agent)
