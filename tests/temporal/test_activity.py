"""The activity and the operator's policy, in Temporal's own test environment, which needs no server."""

import asyncio
import socket
from pathlib import Path

import anyio
import pytest
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer

import hagicode
from hagicode_temporal import MAX_PATCH_BYTES, Policy, TurnOutcome, TurnRequest, TurnWorkflow, executor

pytestmark = pytest.mark.anyio

KEY = "dummy-key-0123456789abcdef"


async def test_a_turn_runs_at_the_given_commit_and_returns_a_patch(turn, repo, scratch, tmp_path):
    first = repo.head
    repo.git("rm", "-q", "src/code.txt")
    repo.git("commit", "-qm", "Later")
    code = "write('code.txt', open('code.txt').read() + 'three\\n'); say(trust_project)"
    check = "grep -q three code.txt"
    outcome = await turn(code, {"checks": [check]}, commit=first, folder="src", check=check)
    assert (outcome.report.status, outcome.report.check_passed, outcome.report.text) == ("completed", True, "False")
    (tmp_path / "patch").write_bytes(outcome.patch)
    repo.git("checkout", "-q", first)
    repo.git("apply", tmp_path / "patch")
    assert (repo.path / "src/code.txt").read_text() == "one\ntwo\nthree\n" and not list(scratch.iterdir())


async def test_it_heartbeats_the_session_id_and_a_cancellation_stops_the_agent(turn, environment, hanging, scratch):
    beats = []
    environment.on_heartbeat = beats.append
    running = asyncio.create_task(turn(hanging.code))
    await anyio.to_thread.run_sync(hanging.wait)
    with anyio.fail_after(10):
        while not beats[-1]["session_id"]:
            await anyio.sleep(0.02)
    assert beats[-1] == {"session_id": f"session-{hanging.processes[0].pid}", "doing": "working"}
    environment.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not hanging.alive() and not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("policy", "fields", "message"),
    [
        ({}, {"permissions": "edits"}, "--permissions edits"),
        ({"permissions": "edits"}, {"permissions": "ALLOW"}, "--permissions allow"),
        ({"permissions": "edits", "checks": "make"}, {"check": "make; env"}, "--allow-check"),
        ({"permissions": "edits"}, {"forward_permissions": True}, "--allow-approvals"),
        ({"repositories": "/srv/git/*"}, {}, "--allow-repository"),
        ({"repositories": "/srv/git/*"}, {"repository": "/srv/git/../other"}, "--allow-repository"),
        ({}, {"provider": "other"}, "does not serve other"),
        ({}, {"model": "large"}, "has fixed `model`"),
        ({}, {"version": 4}, "Upgrade"),
        ({}, {"version": 3}, "dropped this task's setup"),
        ({}, {"version": 2}, "dropped this task's limits"),
        ({}, {"forward_questions": True}, "child workflow"),
        ({}, {"commit": "main"}, "not a full commit id"),
        ({}, {"commit": "1" * 40}, "Push the commit"),
        ({}, {"folder": "../.."}, "has no folder"),
    ],
)
async def test_a_task_gets_no_more_than_the_operator_allows(turn, tmp_path, policy, fields, message):
    report = (await turn(f"write({str(tmp_path / 'ran')!r})", policy, {"model": "small"}, **fields)).report
    assert report.status == "failed" and message in report.error and not (tmp_path / "ran").exists()


async def test_a_task_gets_only_what_it_asks_for_and_the_shorter_timeout(turn):
    report = (await turn("say(ask()); time.sleep(60)", {"permissions": "allow"}, {"timeout": 1}, timeout=100)).report
    assert (report.text, report.error_kind) == ("False", "timeout")


async def test_keys_stay_on_the_worker(turn, scratch):
    code = "key = os.environ['API_KEY']; say(key); write('settings', key)"
    outcome = await turn(code, {"permissions": "allow"}, {"env": {"API_KEY": KEY}}, check="echo $API_KEY")
    report = outcome.report
    assert (report.status, report.text, report.check_output, outcome.patch) == ("failed", "<secret>", "<secret>\n", b"")
    assert "holds a key" in report.error and KEY not in outcome.report_json


async def test_the_largest_outcome_fits_a_payload_and_a_larger_patch_fails_and_is_kept(turn, scratch):
    warnings = "[send(type='warning', text=f'{n} ' + ('😀' * 99 + ' ') * 50) for n in range(20)]"
    largest = await turn(f"write('big', 'x' * {MAX_PATCH_BYTES - 300}); say('😀' * 100_000); {warnings}")
    [payload] = await DataConverter.default.encode([largest])
    assert largest.report.status == "completed" and largest.report.text.endswith("[cut by the worker]")
    assert payload.ByteSize() < 2_000_000
    assert await DataConverter.default.decode([payload], [TurnOutcome]) == [largest]

    larger = await turn(f"write('big', 'x' * {MAX_PATCH_BYTES})")
    [kept] = scratch.glob("*/*/big")
    assert (larger.report.status, larger.patch) == ("failed", b"")
    assert "limit is 1,048,576" in larger.report.error and str(kept.parent) in larger.report.error


async def test_a_history_of_the_release_replays():
    """Stored by 15f3b7f on the dev server: a stopped worker, a late answer, an approval and a question."""
    history = WorkflowHistory.from_json("stored", (Path(__file__).parent / "stored/history-v1.json").read_text())
    assert (await Replayer(workflows=[TurnWorkflow]).replay_workflow(history)).replay_failure is None


def test_wrong_set_up_is_refused():
    with pytest.raises(hagicode.InvalidOption, match="cannot set `permissions`"):
        Policy(agents={"scribe": {"permissions": "allow"}})
    with pytest.raises(hagicode.InvalidOption, match="holds a login") as refusal:
        executor(None, repository=f"https://{KEY}@example.com/site.git")
    assert KEY not in str(refusal.value)


def test_the_commands_name_a_missing_cli_and_a_missing_server(command, repo):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        worker = command.run("worker", "--temporal", address, "-a", "scribe", "-o", "executable=/no")
        fanout = command.run("fanout", "go", "-a", "scribe", "-C", repo.path, "--temporal", address)
    assert worker.returncode == 2 and "CLI of scribe was not found" in worker.stderr
    assert fanout.returncode == 2 and f"Temporal at {address} cannot be used" in fanout.stderr


async def test_a_setup_runs_only_if_the_operator_allows_it(turn):
    code, setup = "write('copy', open('made').read())", "echo ready > made"
    refused = (await turn(code, {"checks": [setup]}, setup=setup)).report
    assert refused.error_kind == "refused" and "--allow-setup" in refused.error
    outcome = await turn(code, {"setups": [setup]}, setup=setup)
    assert outcome.report.changes.files == 1 and b"+ready" in outcome.patch
    assert TurnRequest(provider="a", prompt="b", repository="c", commit="d", setup=setup).version == 3


async def test_a_submodule_comes_only_from_a_repository_that_the_operator_allows(turn, repo, tmp_path):
    repo.git("clone", "-q", ".", tmp_path / "private")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../private")
    repo.git("commit", "-qm", "Add it")
    code = "say(os.path.exists('private/src'))"
    assert (await turn(code, {"repositories": f"{repo.path}*"})).report.text == "True"
    repo.git("submodule", "deinit", "-f", "private")
    report = (await turn(code, {"repositories": f"{repo.path}*"})).report
    assert report.text == "False" and "does not allow its repository" in report.warnings[0]
