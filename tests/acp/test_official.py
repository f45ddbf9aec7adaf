"""Against the protocol's official package: an agent built on it, and the models generated from the schema."""

import json
import subprocess
import sys
from pathlib import Path

import pydantic
import pytest
from acp import schema

PROVIDER = "acp"

HERE = Path(__file__).parent
CALLS = {
    "initialize": schema.InitializeRequest,
    "authenticate": schema.AuthenticateRequest,
    "session/new": schema.NewSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/list": schema.ListSessionsRequest,
    "session/set_mode": schema.SetSessionModeRequest,
    "session/set_config_option": schema.SetSessionConfigOptionBooleanRequest
    | schema.SetSessionConfigOptionSelectRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
}
ANSWERS = (
    schema.RequestPermissionResponse
    | schema.AcceptElicitationResponse
    | schema.DeclineElicitationResponse
    | schema.CancelElicitationResponse
)
MODELS = {method: pydantic.TypeAdapter(model) for method, model in {**CALLS, None: ANSWERS}.items()}


def assert_valid(frame):
    """The models drop what they do not know, so a frame must also come back from them unchanged."""
    assert frame["jsonrpc"] == "2.0"
    if frame.get("method") != "session/set_model":  # Gone from the schema, but all that Gemini and Hermes have.
        model, body = MODELS[frame.get("method")], frame.get("params", frame.get("result"))
        assert model.dump_python(model.validate_python(body), mode="json", by_alias=True, exclude_unset=True) == body


def test_the_check_notices_a_wrong_field():
    with pytest.raises(AssertionError):
        assert_valid({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": "s", "reason": "none"}})


def test_a_whole_conversation(stand_in):
    servers = {
        "local": {"command": sys.executable, "args": ["-V"], "env": {"A": "b"}},
        "remote": {"url": "http://127.0.0.1:1/", "headers": {"A": "b"}},
    }
    stand_in.converse(mcp_servers=servers, auth_method="token", auth_info={"region": "global"})
    report = stand_in.report(model="large", mode="plan", images=[b"\x89PNG\r\n\x1a\n"], extra_args=["--acp"])
    assert report == {"args": ["--acp"], "mode": "plan", "model": "large", "blocks": 2}
    stand_in.play(session={"configOptions": [{"id": "fast", "type": "boolean"}]})
    stand_in.run(config={"fast": True})
    for frame in stand_in.sent:
        assert_valid(frame)


@pytest.mark.parametrize("name", ["gemini", "kimi", "hermes", "reasonix", "deepagents", "codebuddy", "dsh", "qodercli"])
def test_what_the_real_agents_were_sent(name):
    paths = (HERE.parent / name / "transcripts").glob("*.jsonl")
    entries = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    frames = [entry["data"] for entry in entries if entry.get("dir") == "in"]
    assert frames
    for frame in frames:
        assert_valid(frame)


def test_the_command_drives_an_unknown_agent(tmp_path):
    command = [Path(sys.executable).with_name("hagicode"), "run", "acp", "hi", "--executable", sys.executable]
    done = subprocess.run(
        [*command, f"--arg={HERE / 'agents/official.py'}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.strip()) == (0, "Hello.")
