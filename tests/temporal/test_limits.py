"""An operator's rules, budget and trust, which a task can only narrow."""

import itertools
import json
import socket

import pytest
from temporalio.converter import DataConverter

import hagicode
from hagicode_fanout import fan_out
from hagicode_policy import READ_ONLY, Budget
from hagicode_temporal import Policy, TurnRequest, executor

pytestmark = pytest.mark.anyio

ASKS = "say(' '.join(it for it in ('ls', 'make', 'rm', '$TOOL', '> file') if ask(command=it)))"
NO_RM = {"permissions": "allow", "rules": {"deny": ["run(rm *)"]}}


@pytest.mark.parametrize(
    ("policy", "fields", "message"),
    [
        ({"permissions": "edits"}, {"rules": {"allow": ["run(make)"]}}, "--allow 'run(make)'"),
        ({"rules": {"allow": ["run(make)"]}}, {"rules": {"allow": ["run(make *)"]}}, "--allow 'run(make *)'"),
        ({"permissions": "allow", "rules": "read-only"}, {"rules": {"allow": ["run(*)"]}}, "--allow 'run(*)'"),
        ({}, {"trust_project": True}, "trust_project=true"),
        (NO_RM, {"check": "rm -r src"}, "--allow-check"),
        (NO_RM, {"forward_permissions": True}, "--allow-approvals"),
        ({"rules": {"deny": ["Edit (src/**)"]}}, {"folder": "src"}, "starts at the repository's root"),
        ({}, {"rules": {"deny": ["rm"]}}, "deny[0]"),
        ({}, {"rules": ["run(a)"]}, "`rules` must be like"),
        ({"budget": {"tokens": 5}}, {"budget": {"tokens": -1}}, "above 0"),
        ({"budget": {"cost": 5}}, {"budget": {"cost": float("nan")}}, "above 0"),
    ],
)
async def test_a_wider_or_bad_limit_is_refused_before_the_clone(turn, tmp_path, policy, fields, message):
    report = (await turn("pass", policy, repository=str(tmp_path / "none"), **fields)).report
    assert report.error_kind == "refused" and message in report.error


@pytest.mark.parametrize(
    "rules",
    [
        {"deny": ["run(rm *)"]},
        {"allow": ["run(ls)"], "ask": ["run(make)"], "otherwise": "deny"},
    ],
)
async def test_no_rules_of_a_task_get_more_past_a_worker_whose_handler_approves_all(turn, rules):
    async def approved(**fields):
        policy, own = {"permissions": "allow", "rules": rules}, {"on_permission": lambda request: True}
        report = (await turn(ASKS, policy, own, permissions="allow", **fields)).report
        assert report.status == "completed" or report.error_kind == "refused"
        return set(report.text.split())

    most = await approved()
    assert {"ls", "make"} <= most and "rm" not in most
    lists = [{}, {"allow": ["run(*)"]}, {"ask": ["run(*)"], "deny": ["edit(x)"]}, {"ask": ["run(rm)"], "deny": []}]
    for wanted, otherwise in itertools.product(lists, [None, "ask"]):
        assert await approved(rules=wanted | {"otherwise": otherwise}) <= most


async def test_a_task_narrows_the_rules(turn):
    policy = {"rules": {"allow": ["run(ls)", "run(make)"]}}
    assert (await turn(ASKS, policy)).report.text == "ls make"
    assert (await turn(ASKS, policy, rules={"deny": ["run(ls)"]})).report.text == "make"
    assert (await turn(ASKS, policy, rules={"allow": ["run(ls)"], "otherwise": "deny"})).report.text == "ls"


async def test_a_rule_for_files_starts_at_the_root_and_others_leave_the_folder_free(turn):
    code = "say([ask('edit', path='src/code.txt'), ask('edit', path='new.txt')])"
    policy = {"permissions": "edits", "rules": {"deny": ["edit(src/**)"]}}
    assert (await turn(code, policy, permissions="edits")).report.text == "[False, True]"
    policy["rules"] = {"deny": ["edit(~/.ssh/**)", "run(rm *)"]}
    assert (await turn(code, policy, permissions="edits", folder="src")).report.text == "[True, True]"


@pytest.mark.parametrize(
    ("policy", "own", "budget"),
    [
        ({"budget": {"tokens": 1000}}, {}, {"tokens": 10**9}),
        ({"budget": {"tokens": 1000}}, {}, {"tokens": None, "cost": 99}),
        ({"budget": {"tokens": 10**9}}, {"budget": Budget(tokens=1000)}, {}),
        ({}, {"plugin_options": {"budget": {"tokens": 1000}}}, {"tokens": 10**9}),
        ({"budget": {"tokens": 10**9}}, {}, Budget(tokens=1000)),
    ],
)
async def test_the_lowest_budget_holds(turn, policy, own, budget):
    report = (await turn("pass", policy, own, budget=budget)).report
    assert report.stop_reason == "budget" and "its budget is 1,000" in report.error


@pytest.mark.parametrize(("asked", "got"), [(None, "True"), (True, "True"), (False, "False")])
async def test_a_task_may_give_up_the_trust_that_the_operator_grants(turn, asked, got):
    assert (await turn("say(trust_project)", {}, {"trust_project": True}, trust_project=asked)).report.text == got


async def test_a_request_with_limits_has_a_version_that_the_release_refuses():
    async def sent(**fields):
        request = TurnRequest(provider="p", prompt="go", repository="r", commit="c", **fields)
        [payload] = await DataConverter.default.encode([request])
        return json.loads(payload.data)

    assert (await sent())["version"] == 1
    assert (await sent(trust_project=False))["version"] == 2
    limited = await sent(rules=READ_ONLY)
    assert (limited["version"], limited["rules"]["otherwise"]) == (2, "deny")


async def test_a_client_sends_no_other_option_of_a_plugin(repo):
    options = {"plugin_options": {"rules": "read-only", "other": 1}}
    [report] = await fan_out("go", ["scribe"], cwd=repo.path, executor=executor(None), **options)
    assert "operator sets plugin_options" in report.error


async def test_a_limit_that_the_provider_cannot_keep_is_refused(turn, monkeypatch, tmp_path):
    monkeypatch.setenv("SCRIBE_LACKS", "live_cost trust_project")
    with pytest.raises(hagicode.Unsupported, match="budget of `cost`"):
        Policy(agents={"scribe": {}}, budget={"cost": 1})
    report = (await turn("pass", repository=str(tmp_path / "none"), trust_project=False)).report
    assert report.error_kind == "refused" and "does not support `trust_project`" in report.error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-a", "scribe", "--deny", "rm"], "Error: The rule deny[0], 'rm'"),
        (["-a", "scribe", "--max-cost", "1"], "Error: scribe does not support a budget of `cost`"),
        (["--max-cost", "1"], "Not serving scribe: scribe does not support a budget of `cost`"),
    ],
)
def test_a_worker_serves_no_agent_without_its_limits(command, monkeypatch, flags, message):
    monkeypatch.setenv("SCRIBE_LACKS", "live_cost")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        done = command.run("worker", "--temporal", address, *flags)
    assert done.returncode == 2 and message in done.stderr
