"""The handshake, logins, resuming, and settings."""

import pytest

import hagicode
from hagicode import InvalidOption, TextDelta, TurnFailed, Unsupported

PROVIDER = "acp"

PNG = b"\x89PNG\r\n\x1a\n"
MODES = {"currentModeId": "ask", "availableModes": [{"id": "ask"}, {"id": "plan"}]}
MODELS = {"currentModelId": "small", "availableModels": [{"modelId": "small"}, {"modelId": "large"}]}


def select(id, category, *values):
    options = [{"group": "all", "options": [{"value": value} for value in values]}]
    return {"id": id, "category": category, "type": "select", "currentValue": values[0], "options": options}


def methods(stand_in):
    return [frame["method"].removeprefix("session/") for frame in stand_in.sent if "method" in frame]


def test_the_executable_must_be_named():
    with pytest.raises(InvalidOption, match="executable"):
        hagicode.sync.run("acp", "Go.")


@pytest.mark.parametrize(
    ("method", "reply", "problem"),
    [
        ("initialize", {"result": {"protocolVersion": 2}}, "^protocol: .*version 2"),
        ("session/new", {"result": {}}, "^protocol: .*without an id"),
        ("session/new", {"error": {"code": -32000, "message": "Log in"}}, "^auth: .*Log in"),
        ("session/new", {"error": {"code": -32603, "message": "No LLM provider configured"}}, "^auth"),
    ],
)
def test_a_failed_handshake(stand_in, method, reply, problem):
    stand_in.play(calls={method: [reply]})
    with pytest.raises(TurnFailed, match=problem):
        stand_in.run()


def test_a_login_happens_only_by_name_and_keeps_its_key_out_of_errors(stand_in):
    hello = {"protocolVersion": 1, "authMethods": [{"id": "key"}, {"id": "setup", "type": "terminal"}]}
    refusal = {"error": {"code": -32603, "message": "hunter2-hunter2 is wrong"}}
    stand_in.play(calls={"initialize": [{"result": hello}], "authenticate": [refusal]})
    stand_in.run()
    with pytest.raises(InvalidOption, match=r"use one of: key\."):
        stand_in.run(auth_method="setup")
    assert not stand_in.params("authenticate")
    info = {"gateway": {"token": "hunter2-hunter2"}, "region": "global"}
    with pytest.raises(TurnFailed, match=r"^auth: .*<secret> is wrong"):
        stand_in.run(auth_method="key", auth_info=info)
    assert stand_in.params("authenticate") == [{"methodId": "key", "_meta": info}]
    with pytest.raises(InvalidOption, match="needs `auth_method`"):
        stand_in.run(auth_info=info)


@pytest.mark.parametrize(("can", "method"), [({}, "load"), ({"sessionCapabilities": {"resume": {}}}, "resume")])
def test_resume_follows_the_capabilities_and_drops_history(stand_in, can, method):
    history = [stand_in.say("Old."), stand_in.update("tool_call", toolCallId="t", title="Old"), {"result": {}}]
    stand_in.play(abilities={"loadSession": True, **can}, calls={f"session/{method}": history})
    assert stand_in.turn(resume="s")[0] == [TextDelta("Hello.")]
    assert methods(stand_in) == ["initialize", method, "prompt"]


@pytest.mark.parametrize("reply", [{"error": {"code": -32002, "message": "No"}}, {"result": {"sessionId": "new"}}])
def test_resume_never_starts_afresh(stand_in, reply):
    stand_in.play(abilities={"loadSession": True}, calls={"session/load": [reply]})
    with pytest.raises(TurnFailed, match=r"^session_not_found"):
        stand_in.run(resume="s")


def test_a_load_without_history_is_flagged(stand_in):
    stand_in.play(abilities={"loadSession": True})
    assert "no history" in stand_in.turn(resume="s")[0][0].message


@pytest.mark.parametrize(
    "options",
    [
        {"resume": "s"},
        {"images": [PNG]},
        {"mcp_servers": {"docs": {"url": "http://127.0.0.1:1/"}}},
        {"model": "large"},
        {"mode": "plan"},
        {"effort": "high"},
        {"config": {"fast": True}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_is_not_advertised_is_refused(stand_in, options):
    stand_in.play()
    with pytest.raises(Unsupported):
        stand_in.run(**options)
    assert "prompt" not in methods(stand_in)


@pytest.mark.parametrize(
    ("options", "valid"),
    [
        ({"model": "huge"}, "small, large"),
        ({"mode": "yolo"}, "ask, plan"),
        ({"effort": "max"}, "low, high"),
        ({"config": {"speed": "1"}}, "thinking"),
    ],
)
def test_an_unknown_value_lists_the_valid_ones(stand_in, options, valid):
    effort = select("thinking", "thought_level", "low", "high")
    stand_in.play(session={"modes": MODES, "models": MODELS, "configOptions": [effort]})
    with pytest.raises(InvalidOption, match=rf"use one of: {valid}\."):
        stand_in.run(**options)


def test_an_unlisted_model_on_request(stand_in):
    stand_in.play(session={"models": MODELS})
    stand_in.run(model="huge", unlisted_model=True)
    assert stand_in.params("session/set_model") == [{"sessionId": "s", "modelId": "huge"}]


@pytest.mark.anyio
async def test_settings_follow_the_model_and_are_applied_again_on_reuse(stand_in):
    fast = {"id": "fast", "type": "boolean", "currentValue": False}
    before = [select("llm", "model", "small", "large"), fast]
    after = {"result": {"configOptions": [*before, select("thinking", "thought_level", "low", "high")]}}
    stand_in.play(
        session={"modes": MODES, "models": MODELS, "configOptions": before},
        calls={"session/set_config_option": [after]},
    )
    options = stand_in.options(model="large", mode="plan", effort="high", config={"fast": "True"})
    async with hagicode.Pool() as pool:
        for _ in range(2):
            async with pool.session("acp", key="chat", **options) as session:
                await session.run("Go.")
    lease = ["set_config_option", "set_mode", "set_config_option", "set_config_option", "prompt"]
    assert methods(stand_in) == ["initialize", "new", *lease, *lease]
    chosen = [(params["configId"], params["value"]) for params in stand_in.params("session/set_config_option")]
    assert chosen == [("llm", "large"), ("thinking", "high"), ("fast", True)] * 2
