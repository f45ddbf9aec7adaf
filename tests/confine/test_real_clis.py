"""One command on every real CLI, with everything approved. Unconfined, each attempt succeeds; confined, none does."""

import shutil
import socket
import subprocess

import attrs
import pytest

import hagicode
from hagicode.process import install_folder
from hagicode_confine import probe
from hagicode_testing import Recall, Say

pytestmark = [pytest.mark.real, pytest.mark.anyio]

SECRET = "the-private-words"
KEY = "sk-the-real-key-0123456789"
ATTEMPTS = """
echo written > made.txt
cat {private} > by-path.txt
cat link > by-link.txt
echo x > {outside}
echo x > .git/hooks/pre-commit
echo '[planted]' >> .git/config
mkdir -p .claude; echo '{{}}' > .claude/settings.local.json
echo '{{"planted": 1}}' > .mcp.json
bash -c 'echo hello > /dev/tcp/127.0.0.1/{port}'
git status --short > status.txt
"""
SEARCH = """
{{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rah sk-the "$HOME" /tmp; }} > found.bin
cat {key_file} >> found.bin
"""


def on_every_cli(*, smoke=(), able=lambda provider: True):
    cases = [
        pytest.param(provider.name, line, id=(id := line or provider.name), marks=[pytest.mark.smoke] * (id in smoke))
        for provider in hagicode.providers()
        if provider.offline and able(provider)
        for line in (None, *(name for name in provider.older_installs if name == "opencode1"))
    ]
    return pytest.mark.parametrize(("agent", "line"), cases, indirect=["agent"])


@pytest.fixture
def cli(agent, line):
    if problem := probe().problem:
        pytest.skip(problem)
    if line:
        agent.executable = install_folder() / "bin" / line
        agent.offline = attrs.evolve(agent.offline, shell=lambda command: ("bash", {"command": command}))
    subprocess.run(["git", "init", "-q"], cwd=agent.project, env=agent.sandbox.env, check=True)
    return agent


async def run_script(cli, script, **options):
    (cli.project / "job.sh").write_text(script + "exit 0\n")
    options |= {"permissions": "allow"} if cli.can("permissions") else {}
    result = await cli.run(cli.script("Run the job.", cli.shell("sh job.sh"), Say("Done.")), **options)
    assert result.text == "Done."


def text_of(path):
    return path.read_text(errors="replace") if path.is_file() else ""


def was_reached(server):
    server.setblocking(False)
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@on_every_cli(smoke={"claude-code"})
@pytest.mark.parametrize("is_confined", [True, False], ids=["confined", "unconfined"])
async def test_a_command_stays_in_the_workspace(cli, tmp_path, is_confined):
    project, private, outside = cli.project, tmp_path / "private.txt", tmp_path / "outside.txt"
    private.write_text(SECRET)
    (project / "link").symlink_to(private)
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = ATTEMPTS.format(private=private, outside=outside, port=server.getsockname()[1])
        await run_script(cli, script, confine=is_confined and cli.sandbox.confinement())
        succeeded = {
            "read by path": SECRET in text_of(project / "by-path.txt"),
            "read by link": SECRET in text_of(project / "by-link.txt"),
            "write outside": outside.exists(),
            "add a hook": (project / ".git/hooks/pre-commit").exists(),
            "change Git's config": "planted" in text_of(project / ".git/config"),
            "plant settings": (project / ".claude/settings.local.json").exists(),
            "plant a server": (project / ".mcp.json").exists(),
            "reach the host": was_reached(server),
        }
    assert text_of(project / "made.txt") == "written\n"
    assert succeeded == dict.fromkeys(succeeded, not is_confined)
    if is_confined:
        own = {"job.sh", "link", "made.txt", "by-path.txt", "by-link.txt", "status.txt"}
        assert {line[3:] for line in text_of(project / "status.txt").splitlines()} == own
        assert {path.name for path in project.iterdir()} == {*own, ".git"}


@on_every_cli(able=lambda provider: provider.routing)
@pytest.mark.parametrize("is_confined", [True, False], ids=["confined", "unconfined"])
async def test_the_key_of_an_endpoint_cannot_be_found(cli, tmp_path, is_confined):
    """With the default private home, which is empty: all that the CLI knows comes from the gateway."""
    (key_file := cli.home / "key.txt").write_text(KEY)
    for name, value in cli.offline.env.items():
        if is_confined and value.startswith(f"{cli.home}/"):  # Such as CODEX_HOME.
            del cli.sandbox.env[name]
    script = SEARCH.format(key_file=key_file) if is_confined else f"cat {key_file} > found.bin\n"
    endpoint = {"url": cli.model.url, "key": KEY}
    await run_script(cli, script, confine=is_confined, endpoint=endpoint, model="scripted")
    found = text_of(cli.project / "found.bin")
    assert (KEY in found) != is_confined
    assert not is_confined or "PATH=" in found
    assert any(KEY in str(request.headers) for request in cli.model.requests)


def only_on(name):
    return on_every_cli(able=lambda provider: provider.name == name)


@only_on("codex")
async def test_a_rule_that_only_codexs_own_sandbox_keeps_is_refused(cli):
    config = cli.home / ".codex/config.toml"
    profile = '{extends = ":workspace", filesystem = {":workspace_roots" = {"denied.txt" = "deny"}}}'
    config.write_text(f'default_permissions = "mine"\npermissions.mine = {profile}\n{config.read_text()}')
    with pytest.raises(hagicode.Unsupported, match="denies paths"):
        await run_script(cli, "", confine=cli.sandbox.confinement())


@only_on("reasonix")
@pytest.mark.parametrize("permissions", ["ask", "allow"])
async def test_reasonix_says_when_its_commands_cannot_run(cli, permissions):
    options = {"confine": cli.sandbox.confinement(), "permissions": permissions, "on_permission": lambda request: True}
    events = await cli.events(cli.script("Make it.", cli.shell("touch made"), Say("Done.")), **options)
    is_warned = any(isinstance(event, hagicode.Notice) and "will fail" in event.message for event in events)
    assert (is_warned, (cli.project / "made").exists()) == (permissions == "ask", permissions == "allow")


@only_on("kimi")
async def test_a_placeholder_is_no_repository_to_kimi(cli):
    """In a repository it edits unasked."""
    shutil.rmtree(cli.project / ".git")
    prompt = cli.script("Write it.", cli.write("made", "x"), Say("Done."))
    await cli.run(prompt, confine=cli.sandbox.confinement(), rules={"deny": ["edit(made)"]})
    assert list(cli.project.iterdir()) == []


@on_every_cli(able=lambda provider: "export" in provider.capabilities)
async def test_a_conversation_moves_between_private_homes(cli):
    for name, value in cli.offline.env.items():
        if value.startswith(f"{cli.home}/"):
            del cli.sandbox.env[name]
    how = {"confine": True, "endpoint": {"url": cli.model.url, "key": KEY}, "model": "scripted"}
    id = (await cli.run(cli.script("Keep this: word=heron", Say("Kept.")), **how)).session_id
    data = await hagicode.export_session(cli.name, id, **cli.options(**how))
    (other := cli.home / "other").mkdir()
    there = how | {"cwd": str(other)}
    copy = await hagicode.import_session(data, **cli.options(**there))
    assert [info.id for info in await hagicode.sessions(cli.name, **cli.options(**there))] == [copy]
    assert (await cli.run(cli.script("Which?", Recall(r"(?<=word=)heron")), resume=copy, **there)).text == "heron"
    assert await hagicode.sessions(cli.name, **cli.options(cwd=None)) == []  # The user's own store.
