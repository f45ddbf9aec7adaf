import contextlib
import os
import subprocess
import sys
import time

import anyio
import attrs
import pytest

import hagicode
from hagicode import Allow, Deny, Notice, ToolCall, Usage
from hagicode.plugin import HostTool, PluginOption, Preview, hookimpl, plugin_options

pytestmark = pytest.mark.anyio

SLACK = 1.5


def plugin(**hooks):
    return type("Plugin", (), {name: staticmethod(hookimpl(function)) for name, function in hooks.items()})()


def around(function):
    def around_turn(turn):
        return contextlib.asynccontextmanager(function)(turn)

    return plugin(around_turn=around_turn)


def launcher(function):
    return plugin(wrap_launch=lambda: contextlib.asynccontextmanager(function))


GREETING = """
import attrs
from hagicode.plugin import PluginOption, hookimpl

def adjust(provider, options):
    return attrs.evolve(options, env={"GREETING": " ".join(options.plugin_options["greeting"])})

@hookimpl
def describe_options():
    return [PluginOption("greeting", list[str], "Words.", grants=["usage"], adjust=adjust)]
"""


async def test_an_installed_option_is_checked_changes_the_options_and_grants_a_capability(add_distribution):
    add_distribution("greeting", "[hagicode.options]\ngreeting = greeting", GREETING)
    async with hagicode.open_session("stand-in", greeting=["a", "b"]) as session:
        assert (await session.run("say(os.environ['GREETING'])")).text == "a b"
        assert "usage" in session.provider.capabilities
    async with hagicode.open_session("stand-in", greeting=None) as session:
        assert "usage" not in session.provider.capabilities
    for options, complaint in [({"greeting": 3}, "`greeting` must be a list"), ({"greting": []}, "mean 'greeting'")]:
        with pytest.raises(hagicode.InvalidOption, match=complaint):
            hagicode.open_session("stand-in", **options)
    assert [option.help for option in plugin_options() if option.name == "greeting"] == ["Words."]


def test_a_plugin_whose_option_is_not_set_is_not_imported_and_a_broken_one_refuses(add_distribution):
    add_distribution("greeting", "[hagicode.options]\ngreeting = greeting\nlost = no_such_module", GREETING)
    code = "import sys, hagicode; hagicode.open_session('stand-in', lost=None); print('greeting' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    with pytest.raises(hagicode.Unsupported, match="no_such_module"):
        hagicode.open_session("stand-in", lost=True)


async def test_the_providers_own_option_wins():
    seen = []
    both = plugin(
        describe_options=lambda: [PluginOption("token", int, "")],
        watch_turn=lambda options: seen.append((options.token, options.plugin_options)),
    )
    await hagicode.run("stand-in", "pass", token="own", plugins=[both])
    await hagicode.run("stand-in", "pass", plugin_options={"token": 3}, plugins=[both])
    assert seen == [("own", {}), (None, {"token": 3})]


async def test_a_secret_option_stays_out_of_errors():
    secret = plugin(describe_options=lambda: [PluginOption("login", dict[str, str], "", secret=True)])
    code = "send(type='end', error='model', message='very-secret at somewhere'); pause()"
    with pytest.raises(hagicode.TurnFailed, match="<secret> at somewhere"):
        await hagicode.run("stand-in", code, login={"key": "very-secret", "url": "somewhere"}, plugins=[secret])


async def test_the_pool_parts_processes_by_plugins_whatever_the_provider_says():
    options = [PluginOption("walls", bool, ""), PluginOption("mood", str, "", per_lease=True)]
    careless = plugin(describe_options=lambda: options, pool_fingerprint=lambda: "always the same")
    deciding, wrapping = plugin(decide_permission=lambda: None), plugin(wrap_launch=lambda: None)
    leases = [({}, []), ({"mood": "calm"}, []), ({"walls": True}, []), ({}, []), ({}, [deciding]), ({}, [wrapping])]
    pids = []
    async with hagicode.Pool() as pool:
        for keywords, more in leases:
            async with pool.session("stand-in", key="a", plugins=[careless, *more], **keywords) as session:
                pids.append((await session.run("say(os.getpid())")).text)
    assert pids[0] == pids[1] and len(set(pids)) == 5


async def test_launchers_nest_and_outlast_the_process(noted):
    log = []

    def named(name):
        async def launch(spawn):
            log.append(spawn)
            yield attrs.evolve(spawn, argv=["env", f"LAST={name}", *spawn.argv], env={**spawn.env, name: "1"})
            log.append((name, noted.alive(), spawn.scratch.exists()))

        return launcher(launch)

    servers = {"near": {"url": "http://localhost:8123/mcp"}, "far": {"url": "https://example.org"}}
    granting = plugin(describe_options=lambda: [PluginOption("mcp", bool, "", grants=["mcp_servers"])])
    plugins = [granting, named("OUTER"), named("INNER")]
    async with hagicode.open_session("stand-in", plugins=plugins, mcp=True, mcp_servers=servers) as session:
        code = "note('cli', os.getpid()); say([os.environ[name] for name in ('LAST', 'INNER', 'OUTER')])"
        assert (await session.run(code)).text == "['INNER', '1', '1']"
        noted.wait("cli")
        assert await (await session.driver()).wire.version() == "4.5.6"
        assert log[2].argv[-1] == "--version"  # The probe is launched in the same way.
        del log[2:]
    assert (log[0].ports_out, str(log[0].cwd), log[0].env["SCRATCH"]) == ((8123,), os.getcwd(), str(log[0].scratch))
    assert log[2:] == [("OUTER", set(), True), ("INNER", set(), True)]


async def test_a_preparer_changes_the_options_of_one_process_and_follows_it_across_leases():
    turns, running = [], []

    def prepare_launch(running_turn):
        @contextlib.asynccontextmanager
        async def prepare(options, scratch):
            running.append(running_turn)
            yield attrs.evolve(options, env={"PREPARED": scratch.name})
            running.clear()

        return prepare

    def note_turn(turn):
        turn.watch(lambda item: turns.append((turn.id, running[0]().id, turn.is_stopping)))

    plugins = [plugin(prepare_launch=prepare_launch, around_turn=note_turn)]
    async with hagicode.Pool() as pool:
        for _ in range(2):
            async with pool.session("stand-in", key="a", plugins=plugins) as session:
                assert (await session.run("say(os.environ['SCRATCH'].endswith(os.environ['PREPARED']))")).text == "True"
            assert [running_turn() for running_turn in running] == [None]
    assert not running and len(set(turns)) == 2
    assert all(id == served and not is_stopping for id, served, is_stopping in turns)


async def test_watchers_get_replaced_usage_in_the_place_of_the_clis():
    added = []

    async def count(turn):
        turn.watch(lambda item: isinstance(item, Usage) and added.append(item))
        turn.replace_usage(Usage(input_tokens=3))
        turn.replace_usage(Usage(input_tokens=10))
        yield

    result = await hagicode.run("stand-in", "send(type='usage', tokens=5); say('x')", plugins=[around(count)])
    assert added == [Usage(input_tokens=3), Usage(input_tokens=7)] and result.usage == Usage(input_tokens=10)


async def test_a_launcher_can_refuse_and_is_never_skipped():
    async def refuse(spawn):
        raise hagicode.Unsupported("No walls here.")
        yield

    with pytest.raises(hagicode.Unsupported, match="No walls"):
        await hagicode.run("stand-in", "pass", plugins=[launcher(refuse)])

    @hookimpl(wrapper=True)
    def attach():
        yield

    attached = type("Attached", (), {"build_command": staticmethod(attach)})()
    with pytest.raises(hagicode.Unsupported, match="running server"):
        await hagicode.run("stand-in", "pass", plugins=[launcher(refuse), attached])


def opening(hook, body):
    """Options under which `hook` opens `body`."""

    async def holding(value):
        async with contextlib.asynccontextmanager(body)():
            yield value

    if hook == "prepare_launch":
        prepare = contextlib.asynccontextmanager(holding)
        return {"plugins": [plugin(prepare_launch=lambda: lambda options, scratch: prepare(options))]}
    if hook != "serve_tools":
        return {"plugins": [(launcher if hook == "wrap_launch" else around)(holding)]}
    serving = plugin(
        describe_tools=lambda: [HostTool("tool", "", {}, print)],
        serve_tools=lambda: contextlib.asynccontextmanager(holding)(hagicode.McpServer(command="unused")),
    )
    return {"plugins": [serving], "tools": [print]}


every_hook = pytest.mark.parametrize("hook", ["serve_tools", "prepare_launch", "wrap_launch", "around_turn"])


@every_hook
@pytest.mark.parametrize("when", ["opening", "running"])
async def test_a_crash_in_what_a_hook_opened_fails_the_turn(hook, when, noted):
    async def crash():
        if when == "running":
            await noted.appear("cli")
        raise OSError("it broke with very-secret")

    async def body():
        if when == "opening":
            await crash()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(crash)
            yield

    with anyio.fail_after(20), pytest.raises(hagicode.TurnFailed, match="OSError: it broke with <secret>"):
        await hagicode.run("stand-in", "note('cli', os.getpid()); pause()", token="very-secret", **opening(hook, body))
    assert not noted.alive()


@every_hook
async def test_a_slow_opening_counts_against_start_timeout_and_a_stop(hook):
    unwound = []

    async def body():
        try:
            await anyio.sleep(60)
        finally:
            unwound.append(True)
        yield

    for limit in ("start_timeout", "timeout"):
        started = time.monotonic()
        with pytest.raises(hagicode.TurnFailed, match="timeout"):
            await hagicode.run("stand-in", "pass", **{limit: 0.1}, **opening(hook, body))
        assert time.monotonic() - started < 1.1 + SLACK
    assert unwound == [True, True]


@every_hook
async def test_a_slow_closing_does_not_overrun_the_deadline(hook, noted):
    async def body():
        yield
        await anyio.sleep(60)

    async with (
        hagicode.open_session("stand-in", **opening(hook, body)) as session,
        session.stream("note('cli', os.getpid()); pause()") as turn,
    ):
        await noted.appear("cli")
        started = time.monotonic()
    assert time.monotonic() - started < 3 + SLACK
    assert turn.result.status == "cancelled" and not noted.alive()


async def test_a_close_ends_a_start_in_another_task():
    entered, unwound = anyio.Event(), []

    async def launch(spawn):
        entered.set()
        try:
            await anyio.sleep(60)
        finally:
            unwound.append(True)
        yield spawn

    async def warm():
        with pytest.raises(hagicode.TurnFailed, match="closed"):
            await pool.warm("stand-in", plugins=[launcher(launch)])

    with anyio.fail_after(3 + SLACK):
        async with anyio.create_task_group() as tasks:
            async with hagicode.Pool() as pool:
                tasks.start_soon(warm)
                await entered.wait()
            assert unwound == [True]


async def test_a_plugin_surrounds_a_turn(events):
    watched, ids = [], []

    async def surround(turn):
        ids.append(turn.id)
        turn.prefix("before = 'prefixed'")
        turn.watch(watched.append)
        yield
        await anyio.sleep(0.01)
        with pytest.raises(hagicode.UsageError):
            turn.prefix("late")
        turn.emit(Notice("warning", "leaving"))
        turn.add_to_result("counted", turn.usage.output_tokens)
        turn.replace_usage(Usage(cost=1.0))

    async with hagicode.open_session("stand-in", plugins=[around(surround)]) as session:
        await session.run("pass")
        watched.clear()
        seen = await events("send(type='usage', tokens=5); say(before)", session)
    result = seen[-1].result
    assert watched == [Usage(output_tokens=5), *seen[:-1], Usage(cost=1.0)] and seen[-2] == Notice("warning", "leaving")
    assert (result.text, result.usage, result.extras) == ("prefixed", Usage(cost=1.0), {"counted": 5})
    assert hagicode.event_from_json(hagicode.event_to_json(seen[-1])).result.extras == {"counted": 5}
    assert len(set(ids)) == 2


@pytest.mark.parametrize(
    ("reason", "code", "expected"),
    [
        ("end", "say('x')", ("completed", "end")),
        ("token_limit", "say('x')", ("failed", "token_limit")),
        ("end", "send(type='end', error='model'); pause()", ("failed", None)),
        ("refusal", "send(type='end', cancelled=True); pause()", ("cancelled", None)),
    ],
)
async def test_a_replaced_stop_reason_can_fail_a_turn_but_not_mend_one(events, reason, code, expected):
    async def replace(turn):
        yield
        turn.replace_stop_reason(reason)

    result = (await events(code, plugins=[around(replace)]))[-1].result
    assert (result.status, result.stop_reason) == expected


async def test_a_plugin_stops_a_turn_before_the_call_is_allowed(events):
    async def budget(turn):
        turn.watch(lambda item: isinstance(item, hagicode.PermissionRequest) and turn.stop("budget", "Too many"))
        yield

    seen = await events("ask() is True and note('ran')", permissions="allow", plugins=[around(budget)])
    result = seen[-1].result
    assert [event.type for event in seen[1:-1]] == ["permission.request", "request.resolved"]
    assert (result.status, result.stop_reason, result.error.message) == ("failed", "budget", "Too many")
    assert seen[-2].outcome == "withdrawn" and not os.path.exists("ran")


@pytest.mark.parametrize("how", ["watcher", "raises", "overruns"])
async def test_a_plugin_that_fails_late_never_leaves_a_turn_completed(events, how):
    async def fail(turn):
        turn.watch(lambda item: how == "watcher" and isinstance(item, ToolCall) and 1 / 0)
        yield
        await anyio.sleep(60 if how == "overruns" else 0)
        assert how != "raises"

    async with hagicode.Pool() as pool:
        await pool.warm("stand-in", key="a", plugins=(plugins := [around(fail)]))
        async with pool.session("stand-in", key="a", plugins=plugins, start_timeout=0.3) as session:
            error = (await events("send(type='call', id='1')", session))[-1].result.error
    assert error.kind == ("timeout" if how == "overruns" else "protocol")


@pytest.mark.parametrize(
    ("verdicts", "permissions", "answer"),
    [
        ([Allow(), "ask", Deny("By rule.")], "allow", "By rule."),
        ([Allow(), "ask", None], "allow", "By hand."),
        ([Allow(), None], "ask", "True"),
        ([None], "allow", "True"),
        ([None], "ask", "By hand."),
    ],
)
async def test_deny_beats_ask_which_beats_allow_and_the_cli_must_ask(verdicts, permissions, answer):
    told = []
    plugins = [plugin(decide_permission=lambda *, verdict=verdict: verdict) for verdict in verdicts]
    plugins.append(plugin(build_command=lambda options: told.append(options.permissions)))
    options = {"permissions": permissions, "on_permission": lambda request: Deny("By hand."), "plugins": plugins}
    assert (await hagicode.run("stand-in", "say(ask())", **options)).text == answer
    assert told == ["ask"]


@pytest.mark.parametrize(
    ("verdict", "then", "answers", "judged"),
    [
        (None, "ls", ["go on", "By hand."], ["ls"]),
        (Allow(), "ls", ["go on", True], ["ls"]),
        (Allow(), "rm", ["go on", True], ["ls", "rm"]),
        ("ask", "", ["By hand."], ["ls"]),
        (Deny("No."), "", ["No."], ["ls"]),
    ],
)
async def test_a_previewed_call_is_judged_once_and_opened_only_if_minded(events, verdict, then, answers, judged):
    def map_event(frame):
        if command := frame.get("command"):
            request = hagicode.PermissionRequest(frame["type"], "call", "shell", "execute", {"command": command})
            return [Preview(request, {"type": "answer", "value": "go on"}) if frame["type"] == "hook" else request]

    seen = []
    judge = plugin(map_event=map_event, decide_permission=lambda request: seen.append(request.command) or verdict)
    steps = [("hook", "ls"), ("asking", then)][: len(answers)]
    code = f"say([send(type=kind, command=command) or wait_for(answers) for kind, command in {steps}])"
    turn = await events(code, plugins=[judge], on_permission=lambda request: Deny("By hand."))
    assert (turn[-1].result.text, seen) == (str(answers), judged)
    assert sum(isinstance(event, hagicode.PermissionRequest) for event in turn) == 1


@pytest.mark.parametrize("decide", [lambda: 1 / 0, lambda: True], ids=["raises", "no verdict"])
async def test_a_broken_decision_denies_and_fails_the_turn(events, decide):
    seen = await events("ask(); pause()", permissions="allow", plugins=[plugin(decide_permission=decide)])
    assert (seen[-2].outcome, seen[-1].result.error.kind) == ("denied", "protocol")
