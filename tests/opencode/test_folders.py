"""Names of the working folder that OpenCode takes for another folder."""

import pytest

from hagicode import PermissionRequest, ToolResult
from hagicode_testing import Call, Say

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def link(agent):
    (path := agent.home / "link").symlink_to(agent.project)
    return path


def asked(events):
    return [event.tool for event in events if isinstance(event, PermissionRequest)]


def outcomes(events):
    return [event for event in events if isinstance(event, ToolResult)]


class BothLines:
    provider = "opencode"

    async def test_a_link_opens_only_the_project(self, agent, link):
        (agent.project / "out").symlink_to(agent.home)
        (agent.project / "old").write_text("marco")
        read = Call("read", {self.path_key: str(link / "old")})
        writes = [agent.write(path, "x") for path in (link / "one", "two", link / "out/three", link / "opencode.json")]
        prompt = agent.script("Write them.", read, *writes, agent.shell("pwd"), Say("Done."))
        options = {"cwd": link, "env": {"PWD": str(link)}, "permissions": "edits"}
        events = await agent.events(prompt, on_permission=lambda request: request.kind == "execute", **options)
        assert [outcome.is_error for outcome in outcomes(events)] == [False, False, False, True, True, False]
        assert asked(events).count("external_directory") == 1
        assert outcomes(events)[-1].output.strip() == str(agent.project)
        assert not (agent.home / "three").exists() and not (agent.project / "opencode.json").exists()

    async def test_a_link_approves_no_edit(self, agent, link):
        events = await agent.events(agent.script("Write it.", agent.write(link / "made", "x"), Say("Done.")), cwd=link)
        assert asked(events) == ["write"] and not (agent.project / "made").exists()

    async def test_a_link_to_a_subfolder_still_asks(self, agent):
        (agent.project / "inner").mkdir()
        (agent.home / "renamed").symlink_to(agent.project / "inner")
        prompt = agent.script("Write it.", agent.write(agent.home / "renamed/made", "x"), Say("Done."))
        assert asked(await agent.events(prompt, permissions="edits")) == ["external_directory"]

    async def test_a_link_does_not_slip_past_the_users_rules(self, agent, link, configure):
        configure(permission={"edit": {"locked/*": "deny"}})
        prompt = agent.script("Write it.", agent.write(link / "locked/made", "x"), Say("Done."))
        events = await agent.events(prompt, cwd=link, permissions="edits")
        assert asked(events) == ["external_directory"] and not (agent.project / "locked").exists()

    async def test_a_percent_sign_names_no_other_folder(self, agent):
        for name in ("My%20Project", "My Project"):
            (agent.project / name).mkdir()
        options = {"cwd": agent.project / "My%20Project", "on_permission": lambda request: True}
        first = await agent.run(agent.script("Where?", agent.shell("pwd"), Say("Here.")), **options)
        job = agent.script("Do the side job.", agent.shell("pwd"), Say("Child done."))
        prompt = agent.script("And now?", agent.shell("pwd"), agent.subagent(job), Say("Still here."))
        events = await agent.events(prompt, resume=first.session_id, **options)
        assert [outcome.output.strip() for outcome in outcomes(events)[:2]] == [str(options["cwd"])] * 2
        assert sorted(path.name for path in agent.project.iterdir()) == ["My Project", "My%20Project"]


class TestLine2(BothLines):
    command, path_key = "opencode", "path"


class TestLine1(BothLines):
    command, path_key = "opencode1", "filePath"
