import json

REQUEST = {"type": "permission.request", "id": "r", "tool_call_id": None, "tool": "Bash"}
COLOURS = [{"label": "Crimson"}, {"label": "Teal", "description": "cool"}]
ALLOW = "Allow? [y/N]"


def test_permissions_and_questions_are_asked(terminal):
    hidden = {**REQUEST, "input": {"command": "echo hi\x1b[2K\nrm -rf build", "more": {"network": {"on": True}}}}
    one, many = {"text": "Which?", "options": COLOURS}, {"text": "And?", "options": COLOURS, "multi_select": True}
    questions = {"type": "question.request", "id": "q", "questions": [one, many, {"text": "Why?"}]}
    screen = terminal("run", "puppet", json.dumps([hidden, {**REQUEST, "id": "2"}, questions]))
    screen.send("y\r")  # Typed ahead, so it is no answer.
    screen.expect(ALLOW, last=True)
    assert "echo hi\\x1b[2K\n      rm -rf build\n    more.network.on: true" in screen.text
    screen.send("\r")
    screen.expect("answer=Deny")
    for sign, typed in [(ALLOW, "Yes"), ("Teal  cool", "3"), ("Choose one", "2"), ("And?", "2, 1"), ("Why?", "42")]:
        screen.expect(sign)
        screen.expect(ALLOW if sign == ALLOW else "(Enter declines):", last=True)
        screen.send(f"{typed}\r")
    assert screen.wait() == 0
    assert "answer=Allow" in screen.text
    assert "answer={'Which?': ['Teal'], 'And?': ['Teal', 'Crimson'], 'Why?': ['42']}" in screen.text
    assert any(cell.fg == "green" for row in screen.screen.buffer.values() for cell in row.values())


def test_an_unanswered_request_times_out_and_ctrl_c_interrupts_the_next(terminal):
    prompt = json.dumps([REQUEST, {**REQUEST, "id": "2"}, {"sleep": 60}])
    screen = terminal("run", "puppet", prompt, "-o", "answer_timeout=1.5", NO_COLOR="1")
    screen.expect("No answer came in time")
    screen.expect(ALLOW, last=True)
    screen.send("\x03")
    assert screen.wait() == 130
    assert "hagicode run puppet --resume s-1" in screen.text and not screen.screen.cursor.hidden
    assert all(cell.fg == "default" for row in screen.screen.buffer.values() for cell in row.values())


def test_chat_goes_on_after_ctrl_c(terminal):
    screen = terminal("chat", "puppet")
    screen.expect("\n>", last=True)
    screen.send('[{"sleep": 60}]\r')
    screen.expect("Waiting…")
    screen.send("\x03")
    screen.expect("Interrupted.\n>", last=True)
    screen.send("\x1b[200~two\rlines\x1b[201~\r")  # A paste is one prompt.
    screen.expect("two\nlines\nDone")
    screen.expect("\n>", last=True)
    screen.send("\x04")
    assert screen.wait() == 0
    assert "Waiting" not in screen.text and screen.text.endswith("hagicode chat puppet --resume s-1")


def test_a_provider_that_cannot_ask_gets_no_handler(terminal, generate):
    generate("plain")
    screen = terminal("run", "plain", "Hello")
    assert screen.wait() == 0 and "You said: Hello" in screen.text
