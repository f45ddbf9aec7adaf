"""Copilot's own options, and the common ones where Copilot has a catch."""

import json

import pytest

import hagicode
from hagicode import PermissionRequest, SessionStarted, ToolResult, TurnFailed
from hagicode.plugin import hookimpl
from hagicode_copilot import CopilotOptions
from hagicode_testing import Call, Recall, Say, ScriptedModel

PROVIDER = "copilot"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]


def offered_tools(agent):
    return {tool["function"]["name"] for tool in agent.model.requests[-1].body.get("tools", [])}


async def test_a_session_id_is_created_and_then_resumed(agent, of):
    first = await agent.events("The word is quokka.", session_id="copilot-session-123")
    second = await agent.events(agent.script("Which word?", Recall("quokka")), session_id="copilot-session-123")
    started = of(SessionStarted, first + second)
    assert started == [SessionStarted("copilot-session-123", resumed) for resumed in (False, True)]
    assert second[-1].result.text == "quokka"


async def test_an_id_that_copilot_refuses(agent):
    with pytest.raises(hagicode.InvalidOption, match="letters, digits and dashes"):
        await agent.run("Hello.", session_id="a b:c")
    with pytest.raises(TurnFailed, match="session_not_found"):
        await agent.run("Hello.", resume="a b:c")


async def test_a_resumed_conversation_takes_the_new_options(agent):
    first = await agent.run("Hello.", system_prompt="Old rule.")
    assert (await agent.run("Again.", resume=first.session_id, system_prompt="New rule.", model="other")).text == "pong"
    if agent.is_real:
        request = agent.model.requests[-1]
        assert ("New rule." in request.text, "Old rule." in request.text, request.model) == (True, False, "other")


async def test_reads_are_asked_about_outside_the_allowed_paths(agent, of):
    files = [agent.project / "own.txt", agent.home / "extra/allowed.txt", agent.home / "other.txt"]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.write_text("text")
    prompt = agent.script("Read them.", *(Call("view", {"path": str(file)}) for file in files), Say("Read."))
    events = await agent.events(prompt, allowed_paths=["../extra"])
    assert [(request.kind, request.paths) for request in of(PermissionRequest, events)] == [("read", (str(files[2]),))]
    assert [result.is_error for result in of(ToolResult, events)] == [False, False, True]


async def test_an_allowed_path_is_not_writable_unasked(agent, of):
    (agent.home / "extra").mkdir()
    prompt = agent.script("Write.", agent.write("../extra/new.txt", "x"), agent.write(".mcp.json", "{}"), Say("Tried."))
    events = await agent.events(prompt, allowed_paths=["../extra"], permissions="edits")
    assert [result.is_error for result in of(ToolResult, events)] == [True, True]
    assert not (agent.home / "extra/new.txt").exists() and not (agent.project / ".mcp.json").exists()


async def test_the_allow_all_variable_approves_nothing(agent, of):
    prompt = agent.script("Touch it.", agent.shell("touch made"), Say("Tried."))
    events = await agent.events(prompt, env={"COPILOT_ALLOW_ALL": "true"})
    assert len(of(PermissionRequest, events)) == 1 and not (agent.project / "made").exists()


@pytest.mark.real
async def test_available_and_excluded_tools(agent):
    await agent.run("Hello.", available_tools=["view", "grep"], excluded_tools=["grep"])
    assert offered_tools(agent) == {"view"}
    await agent.run("Hello.", available_tools=[])
    assert offered_tools(agent) == set()


async def test_config_dir_and_compatible_flags(agent):
    first = await agent.run("Hello.", config_dir="../elsewhere", extra_args=["--log-level", "error"])
    assert not agent.is_real or (agent.home / "elsewhere/session-state" / first.session_id).is_dir()
    with pytest.raises(TurnFailed, match="session_not_found"):
        await agent.run("Again.", resume=first.session_id)


async def test_an_endpoint_by_variables(agent):
    env = {
        "COPILOT_PROVIDER_WIRE_API": "responses",
        "COPILOT_PROVIDER_WIRE_MODEL": "deployed",
        "COPILOT_PROVIDER_BEARER_TOKEN": "the-bearer",
        "COPILOT_PROVIDER_HEADERS": "X-Gateway: gateway-pass\\nX-Team: a:b",
        "COPILOT_PROVIDER_MAX_OUTPUT_TOKENS": "1234",
    }
    assert (await agent.run("Hello.", env=env)).text == "pong"
    if agent.is_real:
        request = agent.model.requests[-1]
        sent = [request.headers[name] for name in ("authorization", "x-gateway", "x-team")]
        assert sent == ["Bearer the-bearer", "gateway-pass", "a:b"]
        assert request.model == "deployed" and "input" in request.body


async def test_an_endpoint_by_options(agent):
    with ScriptedModel() as other:
        prompt = other.script("Who is there?", Say("Elsewhere."))
        options = {"base_url": other.url, "api_key": "my-own-key", "provider_type": "anthropic", "model": "mine"}
        assert (await agent.run(prompt, **options)).text == "Elsewhere."
    if agent.is_real:
        assert (other.requests[0].headers["x-api-key"], other.requests[0].model) == ("my-own-key", "mine")
        assert not agent.model.requests


async def test_the_key_of_one_endpoint_does_not_go_to_another(agent):
    with ScriptedModel() as other:
        assert (await agent.run("Hello.", base_url=f"{other.url}/v1")).text == "pong"
    assert not any("not-a-key" in json.dumps(request.headers) for request in other.requests)


async def test_effort_and_wire_api(agent):
    assert (await agent.run("Think.", effort="high", wire_api="responses")).text == "pong"
    if agent.is_real:
        assert agent.model.requests[-1].body["reasoning"]["effort"] == "high"


class Launches(list):
    __hash__ = object.__hash__

    @hookimpl
    def tap_wire(self, launch):
        self.append(launch)


async def test_a_token_travels_in_the_environment(agent):
    launches = Launches()
    prompt = agent.script("Look.", agent.shell("env | grep -c dummy-toke[n]"), Say("{result}"))
    result = await agent.run(prompt, github_token="dummy-token", permissions="allow", plugins=[launches])
    ((argv, env),) = [(launch.argv, launch.env) for launch in launches]
    assert env[argv[argv.index("--auth-token-env") + 1]] == "dummy-token" and "--no-auto-login" in argv
    assert "dummy-token" not in " ".join(argv) and result.text.startswith("0\n")


@pytest.mark.parametrize("source", ["login", "token"])
async def test_auth_source(agent, source):
    launches = Launches()
    await agent.run("Hello.", auth_source=source, env={"GH_TOKEN": "dummy-token"}, plugins=[launches])
    assert ("GH_TOKEN" in launches[0].env, "--no-auto-login" in launches[0].argv) == (source == "token",) * 2


async def test_the_options_class_and_the_alias(agent):
    assert (await hagicode.run(CopilotOptions(**agent.options()), "Hello.")).text == "pong"
    assert (await hagicode.run("github-copilot", "Hello.", **agent.options())).text == "pong"


URL = {"base_url": "http://127.0.0.1:1", "model": "m"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"extra_args": ["-p", "hi", "--acp", "--deny-tool=shell"]},
            r"-p \(.*--acp \(.*--deny-tool \(use `permissions`",
        ),
        ({"api_key": "a-key"}, "give `base_url`"),
        ({"base_url": "http://127.0.0.1:1"}, "needs a model"),
        ({**URL, "base_url": "localhost:1"}, "http://"),
        ({**URL, "env": {"COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "many"}}, "whole number"),
        ({**URL, "env": {"COPILOT_PROVIDER_HEADERS": "no colon"}}, "Name: Value"),
        ({"github_token": "a-token", "auth_source": "login"}, "not both"),
        ({"github_token": ""}, "is empty"),
        ({"background_timeout": 0}, "positive"),
    ],
)
async def test_refused_before_any_process(options, words):
    with pytest.raises(hagicode.InvalidOption, match=words):
        await hagicode.run("copilot", "Never sent.", executable="no-such-copilot", inherit_env=False, **options)
