"""Our own `acp` provider, on the real Claude Code through `hagicode acp`."""

import sys
from pathlib import Path

import attrs
import pytest

import hagicode_acp
from hagicode.plugin import Command, hookimpl, load_provider
from hagicode.process import install_folder
from hagicode_testing import Say
from hagicode_testing.conformance import Conformance

pytestmark = pytest.mark.real


def renamed(offline):
    """The server gives the client's `hagicode` another name."""
    return attrs.evolve(
        offline, mcp=lambda server, *call: offline.mcp(server.replace("hagicode", "hagicodeclient"), *call)
    )


class Served:
    map_event = staticmethod(hagicode_acp.map_event)
    handle_question = staticmethod(hagicode_acp.handle_question)

    @hookimpl
    def describe_provider(self):
        generic, claude = load_provider("acp")[0], load_provider("claude")[0]
        return attrs.evolve(
            generic,
            name="served",
            executables=[str(Path(sys.executable).with_name("hagicode"))],
            capabilities=generic.capabilities - {"fork", "interpret"} | {"stop_reason"},  # As the server advertises.
            never_asks={"read"},  # Over ACP, a client cannot have more asked.
            offline=lambda url, home: renamed(claude.offline(url, home)),
        )

    @hookimpl
    def build_command(self, options):
        return Command(["acp", "claude", f"--executable={install_folder() / 'bin/claude'}", *options.extra_args])


PLUGINS = [Served()]


class TestServed(Conformance):
    provider = "served"
    # These spoil a recording, and there is none: they test our client alone.
    test_chunking_changes_nothing = test_unknown_frames_pass = None
    test_death_fails_the_turn = test_a_hung_cli_is_stopped = None
    test_every_tool_is_classed = None  # They are Claude Code's, whose own suite classes them.
    test_a_killed_host_takes_the_agent_along = None  # Its child process knows only installed providers.

    async def test_model(self, agent):
        """An ACP client takes only a model that is listed."""
        assert (await agent.run(agent.script("Which model?", Say("Another.")), model="haiku")).text == "Another."
        assert "haiku" in agent.model.requests[-1].model
