"""Every real CLI through the gateway, in each dialect that it declares."""

import json
import os
import shutil

import anyio
import attrs
import pytest

import hagicode
from hagicode.plugin import hookimpl
from hagicode.process import install_folder
from hagicode_testing import Recall, Say, ScriptedModel

pytestmark = [pytest.mark.real, pytest.mark.anyio]

KEY = "sk-real-0123456789abcdefghij"
USERS_KEY = "not-a-key"  # What every `Offline` sets up.
MODEL = "upstream-model-7"
PATHS = {
    "anthropic": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/",
}
LOGINS = {"anthropic": ("x-api-key", KEY), "gemini": ("x-goog-api-key", KEY)}
SMOKE = {"claude-code-anthropic"}

# The pattern is spelled so that the script itself does not hold the key.
SEARCH = f"""
pattern='{KEY[:-1]}[{KEY[-1]}]'
pid=$$ parents=
while [ "$pid" -gt 1 ] && [ "$pid" != "$1" ]; do
    parents="$parents $pid"
    pid=$(awk '/^PPid/ {{print $2}}' /proc/$pid/status)
done
[ "$pid" = "$1" ] || parents=$$  # Only processes that this test started.
for pid in $parents; do cat /proc/$pid/environ /proc/$pid/cmdline; done 2>/dev/null | tr '\\0' '\\n' > seen
grep -rlas -D skip "$pattern" "$2" "$3" > found
echo searched > done
"""


def on_every_cli(*, smoke=(), each_dialect=True):
    cases = [
        pytest.param(provider.name, line, api, id=id, marks=[pytest.mark.smoke] * (id in smoke))
        for provider in hagicode.providers()
        if provider.offline
        for line in (None, *provider.older_installs)
        for api in (provider.routing.dialects if provider.routing else ["none"])[: None if each_dialect else 1]
        for id in [f"{line or provider.name}-{api}"]
    ]
    return pytest.mark.parametrize(("agent", "line", "api"), cases, indirect=["agent"])


@pytest.fixture
def upstream():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def at_home(agent, line, api, upstream):
    """A CLI whose home has the user's own settings and keys. They lead to `agent.model`, which must get no call."""
    if line:
        agent.executable = install_folder() / "bin" / line
    if line == "opencode1":
        agent.offline = attrs.evolve(agent.offline, shell=lambda command: ("bash", {"command": command}))
    agent.through = {"endpoint": {"url": upstream.url, "key": KEY, "api": api}, "model": MODEL, "permissions": "allow"}
    yield agent
    assert agent.model.requests == []


@pytest.fixture
def cli(at_home):
    """The same with no settings at all."""
    for entry in at_home.home.iterdir():
        if entry != at_home.project:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    for name in at_home.offline.env:
        del at_home.sandbox.env[name]
    at_home.sandbox.env["AWS_EC2_METADATA_DISABLED"] = "true"  # Or a CLI without a login may ask a cloud for one.
    at_home.sandbox.offline = attrs.evolve(at_home.offline, options={})
    return at_home


def check_calls(upstream, api, prompt):
    name, value = LOGINS.get(api, ("authorization", f"Bearer {KEY}"))
    assert {request.headers.get(name) for request in upstream.requests} == {value}
    assert [request.path for request in upstream.requests if not request.path.startswith(PATHS[api])] == []
    assert {request.model for request in upstream.requests} == {MODEL}
    assert any(prompt in request.text and request.tools for request in upstream.requests)
    sent = json.dumps([[request.headers, request.body] for request in upstream.requests])
    assert USERS_KEY not in sent


@on_every_cli(smoke=SMOKE)
async def test_from_a_home_without_settings(cli, upstream, api):
    prompt = upstream.script("Make it.", cli.shell("touch made"), Say("Made it."))
    result = await cli.run(prompt, **cli.through)
    assert result.text == "Made it." and (cli.project / "made").exists()
    check_calls(upstream, api, prompt)


@on_every_cli()
async def test_from_a_home_with_the_users_own_settings(at_home, upstream, api):
    prompt = upstream.script("Say it.", Say("Said."))
    result = await at_home.run(prompt, **at_home.through)
    assert result.text == "Said."
    check_calls(upstream, api, prompt)
    assert {name: (at_home.home / name).read_text() for name in at_home.offline.files} == at_home.offline.files


@on_every_cli(each_dialect=False)
async def test_the_agent_cannot_find_the_key(cli, upstream, tmp_path):
    class Script:
        @hookimpl
        def tap_wire(self, launch):
            (cli.project / "search.sh").write_text(f"set -- {os.getpid()} {tmp_path} {launch.scratch}\n{SEARCH}")

    prompt = upstream.script("Look for it.", cli.shell("bash search.sh"), Say("Looked."))
    await cli.run(prompt, **cli.through, env={"DEPLOY_SETTINGS": f"key={KEY}"}, plugins=[Script()])
    assert (cli.project / "done").exists()
    seen = (cli.project / "seen").read_text(errors="replace")
    assert "PATH=" in seen and KEY not in seen
    assert (cli.project / "found").read_text() == ""


@on_every_cli()
async def test_resuming_in_a_new_process(cli, upstream):
    first = await cli.run(upstream.script("Remember walrus-17.", Say("Noted.")), **cli.through)
    prompt = upstream.script("What was it?", Recall(r"walrus-\d+"))
    assert (await cli.run(prompt, **cli.through, resume=first.session_id)).text == "walrus-17"
    assert {request.model for request in upstream.requests} == {MODEL}


@on_every_cli()
async def test_usage(cli, upstream):
    async with cli.session(**cli.through) as session:
        for number in "12":  # The second turn shows that it is no running total.
            steps = attrs.evolve(cli.shell("true"), tokens=5000), Say("Done.", tokens=7000)
            before = len(upstream.requests)
            usage = (await session.run(upstream.script(f"Count {number}.", *steps))).usage
            calls = len(upstream.requests) - before
            side_calls = range(calls - 1)  # A title's may end after the turn.
            assert usage.output_tokens in [7 * (2 + more) for more in side_calls]
            assert 12_000 <= usage.input_tokens <= 12_000 + 7000 * (calls - 2) and usage.cost is None


@on_every_cli()
async def test_a_token_budget_stops_the_turn(cli, upstream):
    steps = cli.shell("touch 1"), attrs.evolve(cli.shell("touch 2"), tokens=90_000), cli.shell("touch 3"), Say("Done.")
    async with cli.session(**cli.through, budget={"tokens": 80_000}) as session:
        result = (await cli.events(upstream.script("Go on and on.", *steps), session))[-1].result
        assert (result.status, result.stop_reason) == ("failed", "budget")
        assert result.usage.input_tokens >= 90_000
        await anyio.sleep(0.3)
        assert len([request for request in upstream.requests if request.tools]) == 2
        assert [name for name in "123" if (cli.project / name).exists()] == ["1"]
        assert (await session.run(upstream.script("Once more.", Say("Again.")))).text == "Again."


@on_every_cli(each_dialect=False)
async def test_stop_reasons(cli, upstream):
    async def ending(prompt, *steps):
        result = (await cli.events(upstream.script(prompt, *steps), session))[-1].result
        return result.stop_reason, result.text

    async with cli.session(**cli.through) as session:
        assert await ending("Be whole.", cli.shell("true"), Say("Whole.")) == ("end", "Whole.")
        went_on = await ending("Say both.", Say("One half,", finish="length"), Say(" the other."))
        assert went_on in [("end", "One half, the other."), ("token_limit", "One half,")]
        for finish, reason in [("length", "token_limit"), ("filter", "refusal")]:
            assert (await ending(f"End by {finish}.", *[Say("It is safe to", finish=finish)] * 30))[0] == reason
