import http.client
import json
import re
import urllib.error
import urllib.request

import pytest

from hagicode_testing import Call, Fail, Recall, Say, ScriptedModel

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


def post(model, path, body):
    with direct.open(model.url + path, json.dumps(body).encode()) as response:
        return response.read().decode()


def chat(model, *messages, **more):
    body = {"messages": [{"role": role, "content": text} for role, text in messages], "tools": [{}], **more}
    return json.loads(post(model, "/v1/chat/completions", body))["choices"][0]["message"]


MESSAGES = {"messages": [{"role": "user", "content": "Hi"}]}
DIALECTS = {
    "/v1/messages?beta=true": (MESSAGES, lambda e: e.get("delta", {}).get("text")),
    "/v1/chat/completions": (MESSAGES, lambda e: e["choices"][0]["delta"].get("content")),
    "/v1/responses": ({"input": "Hi"}, lambda e: e["type"] == "response.output_text.delta" and e["delta"]),
    "/v1beta/models/m:streamGenerateContent?alt=sse": (
        {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]},
        lambda e: not (part := e["candidates"][0]["content"]["parts"][0]).get("thought") and part["text"],
    ),
}


@pytest.mark.parametrize("path", DIALECTS)
def test_each_dialect_streams_words_and_answers_whole(model, path):
    body, text_in = DIALECTS[path]
    model.script("Hi", Say("one two 三", think="hmm"))
    stream = post(model, path, {**body, "model": "m", "stream": True})
    events = [json.loads(line[6:]) for line in stream.split("\n") if line.startswith("data: {")]
    assert list(filter(None, map(text_in, events))) == ["one", " two", " 三"] and "hmm" in stream
    assert json.dumps("one two 三") in post(model, path.replace("streamG", "g"), body)
    assert (model.requests[0].model, model.requests[0].messages[-1].text) == ("m", "Hi")


def test_the_conversation_says_which_step_is_next(model):
    model.script("Go", Call("ls", {"all": True}), Say("saw {result}"))
    model.script("Recall", Recall(r"pin \d+"))
    assert chat(model, ("user", "Go on"))["tool_calls"][0]["function"] == {"name": "ls", "arguments": '{"all": true}'}
    assert "tool_calls" not in chat(model, ("user", "Go on"), tools=[])
    so_far = [("user", "Go, pin 12"), ("assistant", ""), ("tool", "a.py")]
    assert chat(model, *so_far)["content"] == "saw a.py"
    assert chat(model, *so_far, ("assistant", "saw"), ("user", "More"))["content"] == "pong"
    assert chat(model, *so_far, ("user", "Recall"))["content"] == "pin 12"
    assert chat(model, ("user", "Recall pin 12"))["content"] == "NOT-FOUND"


def test_a_failure_can_pass(model):
    model.script("Try", Fail(429, times=2), Say("through"))
    for _ in range(2):
        with pytest.raises(urllib.error.HTTPError, match="429"):
            chat(model, ("user", "Try"))
    assert chat(model, ("user", "Try"))["content"] == "through"
    with pytest.raises(urllib.error.HTTPError, match="400"):
        post(model, "/v1/messages", {})


@pytest.mark.parametrize(
    ("path", "length", "filtered"),
    [
        ("/v1/messages?beta=true", "max_tokens", "refusal"),
        ("/v1/chat/completions", "length", "content_filter"),
        ("/v1/responses", "max_output_tokens", "content_filter"),
        ("/v1beta/models/m:streamGenerateContent?alt=sse", "MAX_TOKENS", "SAFETY"),
    ],
)
def test_each_dialect_ends_badly_in_its_own_words(model, path, length, filtered):
    def ask(step):
        model.script("Hi", step)
        return post(model, path, {**DIALECTS[path][0], "stream": True, "tools": [{}]})

    assert f'"{length}"' in ask(Say("a", finish="length")) and f'"{filtered}"' in ask(Say("a", finish="filter"))
    assert "4321" in ask(Say("a", tokens=4321))
    overloaded = ask(Say("whole", first=Say("part", cut="overload")))
    assert "part" in overloaded and "Overloaded" in overloaded.strip().splitlines()[-1]
    assert "whole" in post(model, path, {**DIALECTS[path][0], "stream": True, "tools": [{}]})
    with pytest.raises(http.client.IncompleteRead):
        ask(Say("part", cut="drop"))
    with pytest.raises(urllib.error.HTTPError) as refused:
        ask(Fail(400, too_long=True))
    assert re.search("too long|context|exceeds", json.load(refused.value)["error"]["message"])
