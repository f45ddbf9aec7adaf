"""What is particular to Qoder CLI. Only its handshake and login error are run against the real one."""

import attrs
import pytest

import hagicode
from hagicode import TurnFailed
from hagicode.plugin import Offline, hookimpl
from hagicode_qodercli import _plugin

PROVIDER = "qodercli"


class LoggedOut:
    """Qoder cannot use the scripted model, so its sandbox is only an empty home."""

    build_command, map_event = staticmethod(_plugin.build_command), staticmethod(_plugin.map_event)

    @hookimpl
    def describe_provider(self):
        return attrs.evolve(_plugin.describe_provider(), offline=lambda url, home: Offline())


PLUGINS = [LoggedOut()]


def test_it_is_marked_as_not_run():
    described = next(provider for provider in hagicode.providers() if provider.name == PROVIDER)
    assert described.caveat.startswith("Not run against the real CLI")


def test_a_whole_conversation_with_the_official_agent(stand_in):
    stand_in.converse()


@pytest.mark.smoke
@pytest.mark.anyio
@pytest.mark.parametrize("permissions", ["ask", "allow"])
async def test_the_real_cli_takes_our_flags_and_wants_a_login(agent, permissions):
    with pytest.raises(TurnFailed, match=r"^auth: session/new failed: Authentication required"):
        await agent.run("Hello.", permissions=permissions, system_prompt="-Be brief.", trust_project=False)


@pytest.mark.parametrize(("permissions", "mode"), [("edits", "default"), ("allow", "yolo")])
def test_it_is_unattended_only_under_allow(stand_in, permissions, mode):
    report = stand_in.report("QODER_PERSONAL_ACCESS_TOKEN", permissions=permissions, auth_token="a-token")
    assert (report["mode"], report["QODER_PERSONAL_ACCESS_TOKEN"]) == (mode, "a-token")
    assert ("--permission-mode=bypass_permissions" in report["args"]) is (permissions == "allow")


def test_rules_make_it_ask_even_under_allow(stand_in):
    report = stand_in.report(permissions="allow", rules={"deny": ["run(git push *)"]})
    assert report["mode"] == "default" and "--permission-mode=default" in report["args"]
