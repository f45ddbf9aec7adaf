import json
import signal
from pathlib import Path

PROMPT, ALLOW = "\n>", "Allow? [y/a/N]"


def steps(*steps):
    """As a paste, which the terminal takes in one piece."""
    return f"\x1b[200~{json.dumps(steps)}\x1b[201~\r"


def until_there_is(name):
    return {"until": name}


def request(id, kind, **more):
    return {"type": "permission.request", "id": id, "tool_call_id": None, "tool": "T", "kind": kind, **more}


def command(id, text, cwd=None, **input):
    return request(id, "execute", command=text, cwd=cwd, input={"command": text, **input})


def chat(terminal, **env):
    screen = terminal("chat", "puppet", **env)
    screen.expect(PROMPT, last=True)
    return screen


def test_commands_are_no_prompts(cli, puppet):
    lines = ["/help", "/model", "one", "/model -x", "/model big", "/etc/hosts", "/clear all", "/CLEAR", "/usage"]
    Path("lines").write_text("\n".join([*lines, "/exit", "never"]))
    puppet.seen.clear()
    with open("lines", "rb") as stdin:
        done = cli("chat", "puppet", input=stdin)
    assert done.stdout == "one\n/etc/hosts\n"
    starts = [(None, None), (None, "s-1"), ("big", "s-1"), ("big", None)]
    assert [(options.model, options.resume) for options in puppet.seen] == starts
    for said in ("/model [NAME]", "default of the CLI", "stays as it was", "Too many words", "--resume s-1 -m big"):
        assert said in done.stderr
    assert done.stderr.endswith("2 turns · tokens: 2,400 in, 14 out · $1.0000\n")


def test_typing_steers_and_is_never_an_answer(terminal):
    screen = chat(terminal, PUPPET_STEERS="1")
    screen.send(steps("Work", "ing", until_there_is("go"), command("1", "ls"), until_there_is("end")))
    screen.expect("\nWorking\n")
    screen.send("do it toda")
    screen.expect("Working\nsteer> do it toda", last=True)
    Path("go").touch()
    screen.expect("Enter shows it")
    screen.send("y\r")
    screen.expect(ALLOW, last=True)
    screen.send("no, use uv\r")
    screen.expect("answer=The user denied this, and says: use uv")
    assert Path("steered").read_text() == "do it today"
    screen.send("/usage\r")
    screen.expect("After this turn: /usage")
    screen.send("/hep")
    screen.expect("steer> /hep", last=True)
    Path("end").touch()
    screen.expect("$0.5000\n> /hep", last=True)
    screen.send("\r")
    screen.expect("There is no command /hep")
    screen.send("//hep\r")
    screen.expect("\n/hep\nDone")


def test_an_agent_that_cannot_be_steered_gets_the_words_afterwards(terminal):
    screen = chat(terminal)
    screen.send(steps(command("1", "ls"), until_there_is("go")))
    screen.expect(ALLOW, last=True)
    screen.send("yes but not here\r")
    screen.expect("answer=The user denied")
    screen.send("more\r")
    screen.expect("After this turn: more")
    Path("go").touch()
    screen.expect("\nmore\nDone")
    assert "\nI denied T ls. My reason: yes but not here\nDone" in screen.text


def test_always_covers_only_what_was_shown(terminal):
    Path("link").symlink_to("a")
    deletion = [{"path": "a", "diff": "--- a\n+++ /dev/null\n"}]
    asked = [
        (command("1", "make", description="Build"), "a"),
        (command("2", "make", description="Build again"), None),
        (command("3", "make; rm x"), "n"),
        (command("4", "make", cwd="/"), "n"),
        (command("5", "make", dangerouslyDisableSandbox=True), "n"),
        (request("6", "edit", paths=["link"], input={"content": "1"}), "a"),
        (request("7", "edit", paths=["a"], input={"content": "2"}), None),
        (request("8", "edit", paths=["a", "b"]), "n"),
        (request("9", "edit", paths=["a"], changes=deletion, input={"delete": "a"}), "n"),
        ({"run": "ln -sf b link"}, None),
        (request("10", "edit", paths=["link"]), "n"),
        (request("11", "other", mcp_server="db", input={"description": "read"}), "a"),
        (request("12", "other", mcp_server="db", input={"description": "drop"}), "n"),
    ]
    screen = chat(terminal)
    screen.send(steps(*(step for step, _ in asked)))
    for typed in filter(None, (typed for _, typed in asked)):
        screen.expect(ALLOW, last=True)
        screen.send(typed)
        screen.expect(f"{ALLOW} {typed}", last=True)
        screen.send("\r")
    screen.expect(PROMPT, last=True)
    screen.send("/clear\r")
    screen.expect("new conversation.\n>", last=True)
    screen.send(steps(command("13", "make"), request("14", "edit")))
    screen.expect(ALLOW, last=True)
    screen.send("\r")
    screen.expect("Allow? [y/N]", last=True)
    screen.send("a\r")
    screen.expect("says too little")


def test_markdown_is_styled_and_hides_nothing(terminal):
    literal = ['[docs](http://h/a "t") ![i](http://h/b) <b>', "&#x202e;&#13;", "[x]: http://h/c", "<!-- note -->"]
    text = "\n\n".join(["**strong** \x1b]8;;http://h/\x07", *literal, "```py\na = 1\n\nb = 2\n```", "- item"])
    screen = chat(terminal)
    table = "| a |\n|---|\n| 1 | extra |"
    screen.send(steps(*(text[at : at + 7] for at in range(0, len(text), 7))))
    screen.expect("s-1\n>", last=True)
    shown = "\n\n".join(["strong \\x1b]8;;http://h/\\x07", *literal, " a = 1\n\n b = 2"])
    assert f"\n{shown}\n" in screen.text and "• item\nDone" in screen.text
    row = next(number for number, line in enumerate(screen.screen.display) if line.startswith("strong"))
    assert screen.screen.buffer[row][0].bold
    screen.send(steps(table))
    screen.expect(f"\n{table}\nDone")


def test_ctrl_c_denies_a_request_and_a_signal_leaves_the_terminal_as_it_was(terminal):
    screen = chat(terminal)
    screen.send(steps(command("1", "ls"), until_there_is("never")))
    screen.expect(ALLOW, last=True)
    screen.send("y\x03")
    screen.expect("Interrupted.\n>", last=True)
    screen.send(steps("Working", until_there_is("never")))
    screen.expect("Writing…")
    screen.send("later\rhalf")
    screen.expect("next> half", last=True)
    screen.child.kill(signal.SIGTERM)
    assert screen.wait() == 143 and screen.child.getecho()
    assert "Not sent: later" in screen.text and "answer=Allow" not in screen.text
