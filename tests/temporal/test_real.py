"""Against Temporal's dev server on loopback, with workers as real processes."""

import json
import signal
import socket
import subprocess
import time
import uuid
from collections import Counter
from pathlib import Path

import anyio
import pytest
from temporalio.client import WorkflowFailureError, WorkflowUpdateFailedError
from temporalio.exceptions import CancelledError
from temporalio.worker import Worker

import hagicode
from hagicode.process import install_folder
from hagicode_fanout import fan_out
from hagicode_temporal import TurnRequest, TurnWorkflow, connect, executor
from hagicode_testing import Call, Sandbox, Say, ScriptedModel

pytestmark = [pytest.mark.real, pytest.mark.anyio]

SIGNALED = "workflow_execution_signaled_event_attributes"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    program = install_folder() / "bin/temporal"
    assert program.exists(), f"{program} is missing. `nox -s real` installs it."
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    argv = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    env = {"HOME": str(tmp_path_factory.mktemp("temporal"))}
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any(f":{port}" in line for line in server.stdout), "the server did not start"
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def queue():
    return f"queue-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def start_worker(command, address, queue):
    def start(*arguments, agent="scribe"):
        process = command.start("worker", "--temporal", address, "--queue", queue, "-a", agent, *arguments)
        assert "Serving" in process.stderr.readline()
        return process

    return start


@pytest.fixture
async def client(address):
    return await connect(address)


@pytest.fixture
def start_turn(client, repo, queue):
    async def start(code, **fields):
        where = {"repository": str(repo.path), "commit": repo.head, "queue": queue}
        request = TurnRequest(provider="scribe", prompt=code, **where, **fields)
        return await client.start_workflow(TurnWorkflow.run, request, id=uuid.uuid4().hex, task_queue=queue)

    return start


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


async def next_request(handle, after=None):
    with anyio.fail_after(60):
        while True:
            requests = [hagicode.event_from_json(line) for line in await handle.query(TurnWorkflow.requests)]
            if requests and after not in requests:
                [request] = requests
                return request
            await anyio.sleep(0.1)


@pytest.mark.smoke
def test_twenty_tasks_on_two_workers_of_which_one_is_killed(
    command, start_worker, address, queue, repo, hanging, tmp_path
):
    (starts := tmp_path / "starts").touch()
    # Once ten tasks have started, the doomed worker hangs in its next one, so that it dies in the middle of a turn.
    code = f"""
worker = os.environ['WORKER']
with open({str(starts)!r}, 'a') as file: file.write(f'{{number}} {{worker}}\\n')
if worker == 'doomed' and len(open({str(starts)!r}).readlines()) >= 10: exec({hanging.code!r})
time.sleep(0.3); write(f'task-{{number}}'); say(worker)"""
    lines = [{"id": number, "agent": "scribe", "prompt": f"number = {number}{code}"} for number in range(20)]
    (tmp_path / "twenty.jsonl").write_text("\n".join(map(json.dumps, lines)))
    check = "ls task-*"
    doomed, _ = (
        start_worker("-j", 1, "--allow-check", check, "-o", f"env.WORKER={name}") for name in ("doomed", "safe")
    )
    arguments = ["fanout", "--tasks", "twenty.jsonl", "-C", repo.path, "--check", check, "--json"]
    arguments += ["--temporal", address, "--queue", queue]
    before, batch = repo.state(), command.start(*arguments)
    hanging.wait()
    doomed.kill()
    assert not hanging.alive(within=5)

    done = command.finish(batch)
    assert done.returncode == 0, done.stderr
    assert sorted(int(report["id"]) for report in done.reports) == list(range(20))
    assert {report["text"] for report in done.reports} == {"doomed", "safe"}
    for report in done.reports:
        assert (report["status"], report["check_passed"]) == ("completed", True)
        assert repo.git("diff", "--name-only", "main", report["branch"]) == f"task-{report['id']}"
    attempts = Counter(line.split()[0] for line in starts.read_text().splitlines())
    assert sorted(attempts.values()) == [1] * 19 + [2]
    assert len(repo.branches) == 20 and repo.state() == before

    again = command.run(*arguments)
    assert [report["from_earlier_run"] for report in again.reports] == [True] * 20
    assert len(starts.read_text().splitlines()) == 21


def test_ctrl_c_stops_the_agent_on_the_worker(command, start_worker, address, queue, repo, hanging):
    start_worker()
    batch = command.start(
        "fanout", hanging.code, "-a", "clerk", "-C", repo.path, "--json", "--temporal", address, "--queue", queue
    )
    hanging.wait()
    batch.send_signal(signal.SIGINT)
    done = command.finish(batch)
    assert (done.returncode, done.reports[0]["status"], hanging.alive()) == (130, "cancelled", [])


def test_a_killed_client_rejoins_its_tasks(command, start_worker, address, queue, repo, tmp_path):
    starts, go = tmp_path / "starts", tmp_path / "go"
    code = f"open({str(starts)!r}, 'a').write('x')\nwhile not os.path.exists({str(go)!r}): time.sleep(0.05)\nwrite('f')"
    arguments = ["fanout", code, "-a", "scribe", "-C", repo.path, "--name", "n", "--json"]
    arguments += ["--temporal", address, "--queue", queue]
    first = command.start(*arguments)
    assert "No worker serves 'scribe'" in first.stderr.readline()
    start_worker()
    wait_until(starts.exists)
    first.kill()
    first.wait()
    go.touch()
    [report] = command.run(*arguments).reports
    assert (report["status"], report["changes"]["files"], starts.read_text()) == ("completed", 1, "x")


async def test_cancelling_the_workflow_stops_the_agent(start_worker, start_turn, client, hanging):
    start_worker()
    handle = await start_turn(hanging.code)
    await anyio.to_thread.run_sync(hanging.wait)
    beats = []
    with anyio.fail_after(20):
        while not beats or not beats[0]["session_id"]:
            await anyio.sleep(0.2)
            [pending] = (await handle.describe()).raw_description.pending_activities
            beats = await client.data_converter.decode(pending.heartbeat_details.payloads)
    assert beats[0]["session_id"] == f"session-{hanging.processes[0].pid}"
    await handle.cancel()
    with anyio.fail_after(10), pytest.raises(WorkflowFailureError) as failure:
        await handle.result()
    assert isinstance(failure.value.cause, CancelledError) and not hanging.alive()


@pytest.mark.smoke
async def test_requests_are_answered_through_the_workflow_and_history_stays_clean(start_worker, start_turn):
    key = "dummy-key-0123456789abcdef"
    start_worker("--allow-approvals", "-o", f"env.API_KEY={key}", "-o", "answer_timeout=5")
    code = """
for _ in range(3000): send(type='text', text='')
say([ask(command=os.environ['API_KEY']), ask(), ask('question'), ask(content='x' * 300_000), ask()])"""
    handle = await start_turn(code, forward_permissions=True, forward_questions=True)

    async def answer(request, value):
        return await handle.execute_update(TurnWorkflow.answer, args=[request.id, value])

    first = await next_request(handle)
    assert first.input == {"command": "<secret>"}
    with pytest.raises(WorkflowUpdateFailedError):
        await answer(first, "no")
    assert [await answer(first, True), await answer(first, False)] == [True, False]
    await answer(await next_request(handle), False)
    question = await next_request(handle)
    with pytest.raises(WorkflowUpdateFailedError):
        await answer(question, {"Another?": "B"})
    await answer(question, {"Which?": "B"})

    assert (await handle.result()).report.text == "[True, False, {'Which?': ['B']}, False, False]"
    assert await handle.query(TurnWorkflow.requests) == []
    events = (await handle.fetch_history()).events
    assert (
        len(events) < 100 and sum(event.HasField("activity_task_scheduled_event_attributes") for event in events) == 1
    )
    assert not any(key.encode() in event.SerializeToString() for event in events)


async def open_requests(handle, count):
    with anyio.fail_after(40):
        while len(lines := await handle.query(TurnWorkflow.requests)) < count:
            await anyio.sleep(0.1)
    return [hagicode.event_from_json(line) for line in lines]


def ask_at_once(count, progress, padding=0):
    """Code that opens that many requests, and says which were allowed. `progress` counts the answers so far."""
    return f"""
for n in range({count}): send(type='permission', id=str(n), input=dict(n=n, x='x' * {padding}))
answers = []
for _ in range({count}): answers.append(json.loads(sys.stdin.readline())); write({str(progress)!r}, str(len(answers)))
say(sorted(int(it['id']) for it in answers if it['answer']))"""


async def test_more_requests_are_open_than_temporal_allows_updates(start_worker, start_turn, tmp_path):
    start_worker("--allow-approvals")
    handle = await start_turn(ask_at_once(25, progress := tmp_path / "answered"), forward_permissions=True)
    requests = await open_requests(handle, 25)

    async def answer(request):
        assert await handle.execute_update(TurnWorkflow.answer, args=[request.id, request.input["n"] % 5 == 0])

    with anyio.fail_after(60):
        for request in reversed(requests[12:]):
            await answer(request)
        wait_until(lambda: progress.exists() and progress.read_text() == "13")  # None waits for an older request.
        async with anyio.create_task_group() as group:
            for request in requests[:12]:
                group.start_soon(answer, request)
        assert (await handle.result()).report.text == "[0, 5, 10, 15, 20]"


async def test_requests_that_timed_out_leave_nothing_in_flight(start_worker, start_turn):
    start_worker("--allow-approvals", "-o", "answer_timeout=4")
    staggered = "for n in range(12): send(type='permission', id=str(n), input={}); time.sleep(0.1)\n"
    code = f"{staggered}for n in range(12): sys.stdin.readline()\nsay(ask(last=True))"
    handle = await start_turn(code, forward_permissions=True)
    with anyio.fail_after(60):
        while not (last := [request for request in await open_requests(handle, 1) if request.input]):
            await anyio.sleep(0.1)
        assert await handle.execute_update(TurnWorkflow.answer, args=[last[0].id, True])
        assert (await handle.result()).report.text == "True"


async def test_large_requests_are_listed_as_they_fit_a_payload(start_worker, start_turn, tmp_path):
    start_worker("--allow-approvals")
    handle = await start_turn(ask_at_once(20, tmp_path / "answered", padding=250_000), forward_permissions=True)
    with anyio.fail_after(60):
        while sum(event.HasField(SIGNALED) for event in (await handle.fetch_history()).events) < 20:
            await anyio.sleep(0.5)
        for _ in range(20):
            oldest, *_ = await open_requests(handle, 1)
            assert await handle.execute_update(TurnWorkflow.answer, args=[oldest.id, True])
        assert (await handle.result()).report.text == str(list(range(20)))


async def test_a_stopped_worker_hands_its_turn_on_and_its_request_lapses(start_worker, start_turn, scratch):
    first = start_worker("--allow-approvals")
    handle = await start_turn("say(ask())", forward_permissions=True)
    stale = await next_request(handle)
    first.terminate()
    assert first.wait(30) == 0 and not list(scratch.iterdir())
    start_worker("--allow-approvals")
    fresh = await next_request(handle, after=stale)
    assert not await handle.execute_update(TurnWorkflow.answer, args=[stale.id, False])
    assert await handle.execute_update(TurnWorkflow.answer, args=[fresh.id, True])
    assert (await handle.result()).report.text == "True"


async def test_a_users_own_workflow_runs_the_activity_and_the_workflow(start_worker, client, repo, queue, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    from own_workflow import TwoTurns

    start_worker()
    request = TurnRequest(provider="scribe", prompt="say(7)", repository=str(repo.path), commit=repo.head, queue=queue)
    async with Worker(client, task_queue="own", workflows=[TwoTurns]):
        assert await client.execute_workflow(TwoTurns.run, request, id=queue, task_queue="own") == ["7", "7"]


def test_a_task_file_narrows_a_workers_limits_and_never_widens_them(
    command, start_worker, address, queue, repo, tmp_path
):
    start_worker("--permissions", "allow", "--deny", "run(rm *)", "--max-tokens", 2000, "--no-trust-project")
    asks = "say([it for it in ('ls', 'make', 'rm') if ask(command=it)])"
    lines = {
        "plain": {},
        "narrower": {"deny": "run(make)"},
        "wider": {"allow": "run(rm *)"},
        "poor": {"max_cost": 0.1},
        "greedy": {"max_tokens": 10**9, "prompt": "send(type='usage')"},
        "trusting": {"trust_project": True},
        "checking": {"check": "rm -r src"},
    }
    tasks = [{"id": id, "agent": "scribe", "prompt": asks} | line for id, line in lines.items()]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    where = ["-C", repo.path, "--temporal", address, "--queue", queue]
    done = command.run("fanout", "--tasks", "tasks.jsonl", *where, "--permissions=allow", "--deny=run(ls)", "--json")
    assert {it["id"]: (it["text"], it["stop_reason"] or it["error_kind"]) for it in done.reports} == {
        "plain": ("['make']", None),
        "narrower": ("[]", None),
        "wider": ("['make']", None),
        "poor": ("['make']", "budget"),
        "greedy": ("", "budget"),
        "trusting": ("", "refused"),
        "checking": ("", "refused"),
    }


async def test_a_request_of_ones_own_making_gets_round_no_rule(start_worker, start_turn, client, repo, queue):
    start_worker("--allow-approvals", "-o", 'rules={"ask": ["run(make)"], "otherwise": "deny"}')
    code = "say([it for it in ('rm', '> file', 'make') if ask(command=it)])"
    handle = await start_turn(code, rules={"ask": ["run(rm)"]}, forward_permissions=True)
    request = await next_request(handle)
    assert request.command == "make"
    await handle.execute_update(TurnWorkflow.answer, args=[request.id, True])
    assert (await handle.result()).report.text == "['make']"

    raw = {"provider": "scribe", "prompt": code, "repository": str(repo.path), "commit": repo.head, "queue": queue}
    wide = {"plugin_options": {"rules": {"allow": ["run(*)"]}}}
    outcome = await client.execute_workflow(
        TurnWorkflow.run, raw | wide | {"options": wide}, id=queue, task_queue=queue
    )
    assert outcome.report.text == "[]"


async def test_a_real_cli_keeps_a_workers_rules_and_a_tasks_budget(start_worker, client, repo, queue, tmp_path):
    with ScriptedModel() as model:
        sandbox = Sandbox("claude", tmp_path, model.url)
        calls = [Call(*sandbox.offline.shell(f"touch {name}")) for name in ("first", "denied", "third", "fourth")]
        prompt = model.script("Touch them.", *calls, Say("Done."))
        start_worker("--permissions=allow", "--deny=run(touch denied)", *settings_of(sandbox), agent="claude")
        where = {"cwd": repo.path, "executor": executor(client, queue=queue), "permissions": "allow"}
        [report] = await fan_out(prompt, ["claude"], rules={"allow": ["run(*)"]}, budget={"tool_calls": 3}, **where)
    assert (report.status, report.stop_reason) == ("failed", "budget")
    assert repo.git("diff", "--name-only", "main", report.branch).split() == ["first", "third"]


def settings_of(sandbox):
    options = sandbox.options(install_folder() / "bin/claude")
    return [f"-oenv={json.dumps(options['env'])}", "-oinherit_env=false", f"-oexecutable={options['executable']}"]


async def test_a_real_cli_on_a_worker(start_worker, client, repo, queue, tmp_path):
    with ScriptedModel() as model:
        sandbox = Sandbox("claude", tmp_path, model.url)
        prompt = model.script("Write it.", Call(*sandbox.offline.shell("echo 42 > answer")), Say("Done."))
        start_worker("--permissions", "allow", *settings_of(sandbox), agent="claude")
        where = {"cwd": repo.path, "executor": executor(client, queue=queue), "permissions": "allow"}
        agents = ["claude", {"provider": "claude", "executable": "/bin/sh"}]
        report, refused = await fan_out(prompt, agents, check="grep -q 42 answer", **where)
    assert (report.status, report.check_passed, report.text) == ("completed", True, "Done.")
    assert repo.git("show", f"{report.branch}:answer") == "42"
    assert refused.status == "failed" and "operator sets executable" in refused.error
