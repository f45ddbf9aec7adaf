"""The real interfaces, against the scripted model. With --record, the tour writes `recordings/` anew."""

import codecs
import gzip
import json
import subprocess
import time
from pathlib import Path

import anyio
import pytest

from hagicode_observe import Observer, Supervisor, WaitTimeout, install_hooks, opencode, parse_hook
from hagicode_testing import Fail, Say

pytestmark = [pytest.mark.real, pytest.mark.anyio]

COMMANDS = ["claude", "codex", "gemini", "opencode1", "opencode"]
DONE, WAITING = "turn_complete_waiting", "waiting_for_user"


def on(*commands, smoke=()):
    cases = [pytest.param(name, marks=[pytest.mark.smoke] * (name in smoke)) for name in commands]
    return pytest.mark.parametrize("interface", cases, indirect=True)


@pytest.fixture
def tape(monkeypatch):
    """All that the observer hears, as `[time, kind, data]`."""
    entries, decoder = [], codecs.getincrementaldecoder("utf-8")()

    def tap(method, kind, convert):
        original = getattr(Observer, method)

        def tapped(self, data, **options):
            entries.append([time.time(), kind, convert(data)])
            return original(self, data, **options)

        monkeypatch.setattr(Observer, method, tapped)

    tap("feed", "output", decoder.decode)
    tap("feed_hook", "hook", dict)
    tap("exited", "exit", int)
    return entries


def save(entries, interface):
    lines = [json.dumps([round(at - entries[0][0], 3), kind, data], ensure_ascii=False) for at, kind, data in entries]
    # Of the same length, so that the screens keep their layout.
    text = "\n".join(lines).replace(str(interface.home), "/home/someone").replace(interface.home.name, "-someone")
    path = Path(__file__).with_name("recordings") / f"{interface.command}.jsonl.gz"
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


async def trust_hooks(terminal):
    """Does what Codex's user does after `hagicode hooks install codex`."""
    with anyio.fail_after(60):
        while "Hooks need review" not in terminal.screen:
            await anyio.sleep(0.2)
    await anyio.sleep(1)
    await terminal.send_keys("down", "enter")


async def take_tour(terminal, interface, tour, tape):
    script = interface.model.script

    async def answer_with(key):
        await terminal.wait_for(WAITING)
        await anyio.sleep(1.5)  # A dialog is drawn after its signal, and ignores keys at first.
        await terminal.send_keys(key)

    async def end(answer):
        await terminal.wait_for(DONE)
        assert await terminal.last_answer() == answer, terminal.screen
        await anyio.sleep(0.8)
        tape.append([time.time(), "answer", answer])
        tape.append([time.time(), "screen", terminal.screen])

    script("Make a file.", interface.shell("touch made.txt"), Say(tour.answer, delay=0.1))
    await terminal.send("Make a file.\nThen tell me, 你好.")
    await answer_with("enter")
    await end(tour.answer)
    assert (interface.project / "made.txt").exists()
    assert any("Make a file.\nThen tell me, 你好." in request.text for request in interface.model.requests)

    await terminal.send(script("Ask me.", interface.ask(), Say("So it is ⚠️ red, 红色.", delay=0.1)))
    await answer_with("enter")
    await end("So it is ⚠️ red, 红色.")

    await terminal.send(script("Break down.", Fail(400)))
    await end(None)

    await terminal.send(script("Go on and on.", Say("tick\n", repeat=200, delay=0.3)))
    await anyio.sleep(2)
    await terminal.interrupt()
    await end(None)

    await terminal.send(script("Make another.", interface.shell("touch refused.txt"), Say("Made.")))
    await answer_with("escape")
    await end(None)
    assert not (interface.project / "refused.txt").exists()

    task = script("Look around slowly.", Say("Nothing is here at all.", delay=0.5))
    script("task-notification", Say("The helper is back."))
    await terminal.send(script("Hand it over.", *interface.delegate(task), Say("The helper is back.")))
    started = time.monotonic()
    await terminal.wait_for(DONE)
    assert time.monotonic() - started > 2.5, terminal.screen
    await end("The helper is back.")


@on(*COMMANDS, smoke=["claude"])
async def test_the_tour_gives_the_right_states_at_once(interface, tour, tape, request):
    if interface.agent in ("codex", "gemini"):
        install_hooks(interface.agent, env=interface.env)
    async with Supervisor() as supervisor:
        subscription = supervisor.subscribe()
        terminal = await interface.launch(supervisor)
        if interface.agent == "codex":
            await trust_hooks(terminal)
        await take_tour(terminal, interface, tour, tape)
        assert (await terminal.exit(timeout=30)).exit_code == 0, terminal.screen
    changes = [change async for change in subscription]
    assert tour.course(changes) == tour.states
    assert max(tour.delays(tape, [(change.time, change) for change in changes])) < 0.5
    if request.config.getoption("--record"):
        save(tape, interface)


async def ask(terminal, interface, prompt, *steps):
    await terminal.send(interface.model.script(prompt, *steps), timeout=120)
    await terminal.wait_for(DONE)
    return await terminal.last_answer()


async def until(condition):
    with anyio.fail_after(90):
        while not condition():
            await anyio.sleep(0.1)


@on(*COMMANDS, smoke=["codex", "opencode"])
async def test_with_no_set_up_a_long_prompt_and_a_long_answer_arrive_whole(interface):
    settings = {path: path.read_bytes() for path in interface.home.glob(".[cg]*/**/*.*")}
    prompt = "\n".join(f"Line {number} of the task, see @nothing" for number in range(30))
    answer = "\n\n".join(f"Paragraph {number}." for number in range(40))
    async with Supervisor() as supervisor:
        terminal = await interface.launch(supervisor)
        assert await ask(terminal, interface, prompt, Say(answer, repeat=1)) == answer
        await terminal.send(interface.model.script("Take your time.", Say("Late.", delay=30)))
        await anyio.sleep(1)
        await terminal.interrupt()
        assert (await terminal.wait_for(DONE)).reason == "interrupted"
        assert await ask(terminal, interface, "Never mind.", Say("Fine.")) == "Fine."
        assert "time.Never" not in interface.model.requests[-1].text  # Claude Code puts the old prompt back.
        for path, content in settings.items():
            assert b"hagicode" not in path.read_bytes() and (
                interface.agent != "gemini" or path.read_bytes() == content
            )


@on("claude", "codex", "gemini")
async def test_a_folder_that_is_not_trusted_waits_for_the_user(interface):
    subprocess.run(["git", "init", "-q", folder := interface.home / "unknown"], check=True)
    async with Supervisor() as supervisor:
        subscription = supervisor.subscribe()
        terminal = await interface.launch(supervisor, cwd=folder)
        await terminal.wait_for(WAITING)
        with pytest.raises(WaitTimeout, match=r"(?i)trust"):
            await terminal.send("Hello.", timeout=3)
    assert "ready" not in [change.state async for change in subscription]


@on("claude", "opencode")
async def test_a_subagent_that_needs_permission_is_a_wait(interface):
    task = interface.model.script("Make it yourself.", interface.shell("touch made.txt"), Say("Made."))
    async with Supervisor() as supervisor:
        terminal = await interface.launch(supervisor)
        await terminal.send(interface.model.script("Hand it over.", *interface.delegate(task), Say("Back.")))
        change = await terminal.wait_for(WAITING, DONE)
        assert (change.state, change.reason) == (WAITING, "permission")
        await anyio.sleep(2)
        await terminal.send_keys("enter")
        await terminal.wait_for(DONE)
        assert (interface.project / "made.txt").exists()


@pytest.mark.parametrize("mode", ["config", "pty_fallback"])
@on("claude", "opencode")
async def test_the_other_modes(interface, mode):
    async with Supervisor() as supervisor:
        terminal = await interface.launch(supervisor, mode=mode)
        assert await ask(terminal, interface, "Greet me.", Say("Hello.")) == "Hello."
        assert terminal.current.detector == ("hook" if mode == "config" else "status")


@on(*COMMANDS)
async def test_a_command_of_the_callers_gets_the_payloads_in_project_scope(interface):
    log = interface.home / "payloads"
    install_hooks(interface.agent, scope="project", cwd=interface.project, command=f"(cat; echo) >> {log}")
    async with Supervisor() as supervisor:
        terminal = await interface.launch(supervisor, mode="pty_fallback")
        if interface.agent == "codex":
            await trust_hooks(terminal)
        await ask(terminal, interface, "Greet me.", Say("Hello."))

        def states():
            payloads = filter(None, log.read_text().split("\n")[:-1]) if log.exists() else ()
            return {reading.state for line in payloads if (reading := parse_hook(interface.agent, line))}

        await until(lambda: states() >= {"running", DONE})


@on(*COMMANDS)
async def test_an_answer_from_the_screen_is_whole_or_none(interface, caplog):
    plan, deep = "Plan:\n\n- Task — add tests\n- Ship it", f"Code:\n\n```\nfirst\n{' ' * 44}deep\n▸ last\n```\n\nDone."
    async with Supervisor() as supervisor:
        terminal = await interface.launch(supervisor, mode="pty_fallback")
        assert (await ask(terminal, interface, "Plan it.", Say(plan))).startswith("Plan:")
        answer = await ask(terminal, interface, "Show it.", Say(deep))
        assert answer is None or (answer.startswith("Code:") and answer.endswith("Done."))
    assert "not a tested version" not in caplog.text


@on("opencode1", "opencode")
async def test_opencode_takes_the_launch_settings(interface):
    settings = opencode.launch_settings(1 if interface.command == "opencode1" else 2, agent="plan", model="lab/other")
    interface.args, interface.env = settings.args, interface.env | settings.env
    async with Supervisor() as supervisor:
        terminal = await interface.launch(supervisor, size=(180, 40))
        await terminal.send(interface.model.script("Ask me.", interface.ask(), Say("Red it is.")), timeout=120)
        await until(lambda: opencode.screen_status(terminal.screen).reason == "question")
        await anyio.sleep(1)
        await terminal.send_keys("enter")
        await until(lambda: opencode.screen_answer(terminal.screen) == "Red it is.")
        assert "Plan · other" in terminal.screen
    assert interface.model.requests[-1].model == "other"


@on(*COMMANDS)
async def test_watch_in_a_terminal_that_tells_its_colours(interface, hagicode, monkeypatch):
    """Codex and Gemini draw another input box when they know the background."""
    feed = Observer.feed

    def answer_colour_queries(self, output, **options):
        asked = [number for number in (b"10", b"11") if b"\x1b]%s;?" % number in output]
        colours = {b"10": b"ffff/ffff/ffff", b"11": b"1111/1111/1111"}
        told = b"".join(b"\x1b]%s;rgb:%s\x1b\\" % (number, colours[number]) for number in asked)
        return told + feed(self, output, **options)

    monkeypatch.setattr(Observer, "feed", answer_colour_queries)
    events = interface.home / "events"

    def seen():
        lines = events.read_text().splitlines() if events.exists() else []
        return [(event["state"], event["reason"]) for event in map(json.loads, lines)]

    watch = ["watch", interface.agent, "--events", str(events), "--executable", str(interface.executable), "--"]
    env = interface.env | {"COLORTERM": "truecolor", "XDG_RUNTIME_DIR": str(interface.home)}
    async with Supervisor() as supervisor:
        user = await supervisor.launch(
            hagicode, watch + interface.args, cwd=interface.project, env=env, inherit_env=False, mode="config"
        )

        async def enter(text):
            await user.write(f"\x1b[200~{text}\x1b[201~")
            await until(lambda: text in user.screen)
            await anyio.sleep(1)
            await user.send_keys("enter")

        await until(lambda: ("ready", None) in seen())
        await enter(interface.model.script("Break down.", Fail(400)))
        await until(lambda: seen()[-1][0] == DONE)
        await enter("/quit" if interface.agent == "gemini" else "/exit")
        assert (await user.wait_for("exited", "error")).exit_code == 0
    assert seen() == [("starting", None), ("ready", None), ("running", None), (DONE, "turn_failed"), ("exited", None)]
