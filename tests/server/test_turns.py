import base64
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import hagicode

HANG = {"sleep": 60}


def test_a_turn_runs_with_no_client_and_is_replayed_from_any_event(chat, eventually):
    assert chat.send("one ", "two").json() == {"turn": 1}
    eventually(lambda: chat.state()["state"] == "idle")
    events = chat.stored()
    assert events.types() == ["user.message", "session.started", "text.delta", "text.delta", "turn.ended"]
    assert [id for id, _ in events.seen] == [1, 2, 3, 4, 5] and events.text() == "one two"
    assert hagicode.event_from_json(json.dumps(events.seen[-1][1])).result.text == "one two"
    with chat.follow(after=3) as rest:
        rest.result()
    assert rest.seen == events.seen[3:]


@pytest.mark.parametrize(("after", "status"), [("1", 409), ("-1", 422), ("x", 422), ("9" * 40, 409)])
def test_an_unknown_place_in_the_stream_is_refused(served, chat, after, status):
    assert served.http.get(f"/v1/sessions/{chat.id}/events", headers={"Last-Event-ID": after}).status_code == status


def test_clients_that_drop_and_come_back_get_each_event_once_and_in_order(chat):
    def follow(stride):
        seen = []
        while not seen or seen[-1][1]["type"] != "turn.ended":
            with chat.follow(len(seen)) as events:
                next(event for event in events if len(events.seen) == stride or event["type"] == "turn.ended")
            seen += events.seen
        return seen

    with ThreadPoolExecutor() as threads:
        seen = threads.map(follow, [37, 250, 5000])
        chat.send(*(step for n in range(10) for step in [*(f"{n}.{m} " for m in range(100)), {"sleep": 0.02}]))
        assert [*seen] == [chat.stored().seen] * 3
    assert chat.stored().text().split() == [f"{n}.{m}" for n in range(10) for m in range(100)]


def test_a_client_that_never_reads_holds_up_nobody(served, chat):
    with socket.create_connection(("127.0.0.1", served.port)) as stuck:
        head = f"Host: localhost\r\nAuthorization: Bearer {served.token}"
        stuck.sendall(f"GET /v1/sessions/{chat.id}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
        thinking = "for _ in range(400): play({'type': 'thought.delta', 'text': 'x' * 50_000})"
        assert chat.run({"python": thinking}, "through").text() == "through"
        assert stuck.recv(12) == b"HTTP/1.1 200"


def test_a_repeated_prompt_runs_once(chat):
    step, key = {"python": "with open('log', 'a') as log: print('ran', file=log)"}, {"Idempotency-Key": "k"}
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: chat.send(step, headers=key), range(6)))
    assert {(answer.status_code, answer.json()["turn"]) for answer in answers} == {(202, 1)}
    assert chat.send("other", headers=key).status_code == 409
    with chat.follow() as events:
        assert chat.send("last").json() == {"turn": 2}
        assert [events.result()["text"] for _ in range(2)] == ["", "last"]
    assert (chat.folder / "log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("answer", "heard"),
    [
        ({"allow": True}, "Allow"),
        ({"allow": False}, "Deny"),
        ({"allow": False, "message": "Ann says no"}, "Ann says no"),
    ],
)
def test_a_request_waits_for_whoever_answers_first(served, chat, ask, answer, heard):
    chat.send(ask)
    with chat.follow() as events:
        request = events.until("permission.request")
    listed = next(one for one in served.http.get("/v1/sessions?idle=0").json() if one["id"] == chat.id)
    assert (listed["state"], listed["requests"]) == ("waiting", [request])
    path = f"requests/{request['id']}"
    for wrong in ({}, {"allow": "true"}, {"allow": 1}, {"answers": {}}, {"allow": True, "input": {"command": "x"}}):
        assert chat.post(path, wrong).status_code == 422
    assert served.chat().post(path, {"allow": True}).json() == {"applied": False}
    assert [chat.post(path, answer).json()["applied"] for _ in range(2)] == [True, False]
    with chat.follow() as events:
        assert events.result()["text"] == f"answer={heard}"
    assert (chat.state()["state"], chat.state()["requests"]) == ("idle", [])


def test_a_question(chat):
    chat.send({"type": "question.request", "id": "q", "questions": [{"text": "Which?"}]})
    with chat.follow() as events:
        path = f"requests/{events.until('question.request')['id']}"
        assert chat.post(path, {"allow": True}).status_code == 422
        assert "Which?" in chat.post(path, {"answers": {"What?": "a"}}).json()["detail"]
        assert chat.post(path, {"answers": {"Which?": "blå"}}).json()["applied"]
        assert events.result()["text"] == "answer={'Which?': ['blå']}"


def test_stop_also_cancels_the_prompts_that_wait(chat, ask):
    chat.send(ask)
    chat.send({"note": "ran"})
    with chat.follow() as events:
        events.until("permission.request")
        assert chat.state()["queued"] == ['[{"note": "ran"}]']
        began = time.monotonic()
        assert chat.post("interrupt").json() == {"applied": True}
        assert time.monotonic() - began < 4 and chat.state()["state"] == "idle"
        assert events.until("request.resolved")["outcome"] == "withdrawn"
        assert [events.result()["status"] for _ in range(2)] == ["cancelled"] * 2
    assert chat.post("interrupt").json() == {"applied": False}
    assert chat.run("again").text() == "again" and not (chat.folder / "ran").exists()


def test_stop_reaches_an_agent_that_hangs_at_its_start(serve, eventually):
    served = serve('-oextra_args=["--hang"]')
    (chat := served.chat()).send("never")
    eventually((served.project / "hanging").exists)
    threading.Timer(0.2, chat.post, ["interrupt"]).start()
    assert chat.post("steer", {"text": "too early"}).status_code == 409
    assert chat.stored().seen[-1][1]["result"]["status"] == "cancelled"


def test_steering_is_part_of_the_stream(chat):
    assert chat.post("steer", {"text": "early"}).status_code == 409
    chat.send("on it", HANG)
    assert chat.post("steer", {"text": "left"}).json() == {"applied": True}
    assert chat.post("steer", {"prompt": " "}).status_code == 409
    chat.post("interrupt")
    said = [event["text"] for _, event in chat.stored().seen if event["type"] == "user.message"]
    assert said[1:] == ["left"] == [(chat.served.project / "steered").read_text()]


def test_undo_goes_back_turn_by_turn(chat):
    assert chat.post("undo").status_code == 409
    first = chat.run({"run": "echo 1 > a"}).seen[-1][0]
    second = chat.run({"run": "echo 2 > a; echo 2 > b"}).seen[-1][0]
    chat.run("nothing")
    conflict = chat.post("undo", {"event": first})
    assert conflict.status_code == 409 and (chat.folder / "a").read_text() == "2\n"
    assert chat.post("undo").json() == {"paths": ["a", "b"]} and (chat.folder / "a").read_text() == "1\n"
    assert chat.state()["undone"] == [second] and "a, b" in chat.stored().seen[-1][1]["message"]
    chat.send(HANG)
    assert "running" in chat.post("undo").json()["detail"]
    chat.post("interrupt")
    assert chat.post("undo").json() == {"paths": ["a"]} and not list(chat.folder.iterdir())


def test_deleting_stops_the_agent_and_ends_the_streams(served, chat):
    chat.send("on it", {"sleep": 2}, {"note": "late"})
    with chat.follow() as events:
        events.until("text.delta")
        assert served.http.delete(f"/v1/sessions/{chat.id}").status_code == 200
        assert [event["result"]["status"] for event in events] == ["cancelled"]
    assert chat.send("more").status_code == 404
    assert chat.id not in [one["id"] for one in served.http.get("/v1/sessions").json()]
    assert not (chat.folder / "late").exists()


def test_a_schema_gives_a_checked_output(chat):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    with chat.follow() as events:
        chat.post("turns", {"prompt": '{"n": 3}', "schema": schema})
        assert events.result()["output"] == {"n": 3}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"prompt": " \n"}, "empty"),
        ({"prompt": "\ud800"}, "surrogate"),
        ({"prompt": 1}, "`prompt`"),
        ({"prompt": "x", "images": ["/etc/hostname.png"]}, "base64"),
        ({"prompt": "x", "images": [base64.b64encode(b"GIF89a").decode()]}, "takes no images"),
        ({"prompt": "x", "schema": {"type": 5}}, "no JSON Schema"),
        ({"prompt": "x", "schema": {"$schema": []}}, "no JSON Schema"),
        ({"prompt": "x", "\ud800": 1}, ""),
        ({"prompt": "x", "interpret": True}, "cannot set `interpret`"),
    ],
)
def test_a_bad_prompt_is_refused_at_once(chat, body, cause):
    response = chat.post("turns", content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert response.status_code == 422 and cause in response.json()["detail"]
    assert chat.state()["last_event"] == 0


@pytest.mark.parametrize(
    ("setting", "cause"), [('extra_args=["--die"]', "no licence"), ("executable=/no/cli", "/no/cli")]
)
def test_an_agent_that_cannot_start_fails_its_turn(serve, setting, cause):
    result = serve(f"-opuppet:{setting}").chat().run("hello").seen[-1][1]["result"]
    assert result["status"] == "failed" and cause in json.dumps(result["error"])
