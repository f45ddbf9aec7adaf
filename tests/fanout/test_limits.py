"""Rules, budgets and trust, from flags, task files and Python."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import attrs
import pytest

import hagicode
from hagicode.plugin import hookimpl
from hagicode_fanout import Report, Task, fan_out, read_tasks, run_batch
from hagicode_policy import READ_ONLY, Budget, Rules

pytestmark = pytest.mark.anyio

STORED = Path(__file__).with_name("stored")
ASKS = "say([trust_project, *(it for it in ('ls', 'make', 'rm') if ask(command=it))])"


def task_file(folder, *lines):
    (file := folder / "night.jsonl").write_text("\n".join(json.dumps({"prompt": ASKS} | line) for line in lines))
    return file


def test_a_task_joins_the_flags_and_cannot_lift_their_limits(command, repo, tmp_path):
    file = task_file(
        tmp_path,
        {"id": "plain"},
        {"id": "more", "allow": ["run(make)", "run(rm)"], "trust_project": True},
        {"id": "all", "permissions": "allow", "deny": "run(ls)"},
        {"id": "closed", "rules": {"allow": ["run(make)"], "otherwise": "deny"}},
        {"id": "poor", "max_cost": 0.1},
        {"id": "greedy", "max_tokens": 10**9, "prompt": "send(type='usage')"},
    )
    flags = ["--allow", "run(ls)", "--deny", "run(rm)", "--max-tokens", 2000, "--no-trust-project"]
    done = command.run("fanout", "--tasks", file, "-a", "scribe", "-C", repo.path, "--json", *flags)
    assert {it["id"].removesuffix("-scribe"): (it["text"], it["stop_reason"]) for it in done.reports} == {
        "plain": ("['False', 'ls']", None),
        "more": ("['False', 'ls', 'make']", None),
        "all": ("['False', 'make']", None),
        "closed": ("['False', 'make']", None),
        "poor": ("['False', 'ls']", "budget"),
        "greedy": ("", "budget"),
    }
    assert done.returncode == 1 and done.stderr.count("has not said which calls it runs unasked") >= 1
    assert all("unasked" in it["warnings"][0] for it in done.reports)


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        ({}, ["--deny", "rm"], "deny[0], 'rm'"),
        ({}, ["--max-cost", "-1"], "US dollars above 0"),
        ({}, ["-o", 'scribe:rules.ask=["run("]'], "ask[0]"),
        ({}, ["--deny", "rm", "--temporal", "unused"], "deny[0], 'rm'"),
        ({"allow": ["run(a)", "run("]}, [], "line 2: The rule allow[1]"),
        ({"allow": "run(make)"}, ["-o", "rules=read-only"], "A task allows run(make)"),
    ],
)
def test_a_bad_limit_is_refused_before_any_task_starts(command, repo, tmp_path, line, flags, message):
    file = task_file(tmp_path, {"prompt": f"write({str(tmp_path / 'ran')!r})"}, line)
    done = command.run("fanout", "--tasks", file, "-a", "scribe", "-C", repo.path, *flags)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and message in done.stderr
    assert not (tmp_path / "ran").exists() and not (repo.path / ".git/hagicode").exists()


async def test_a_bad_rule_from_python_is_refused_before_the_repository_is_opened(tmp_path):
    for options in ({"rules": {"deny": ["rm"]}}, {"plugin_options": {"rules": {"deny": ["rm"]}}}):
        with pytest.raises(hagicode.InvalidOption, match=r"deny\[0\]"):
            await run_batch([Task("scribe", "go", id="a", options=options)], cwd=tmp_path / "none")


async def test_an_agents_own_rules_join_the_shared_ones(repo):
    agents = ["scribe", {"provider": "scribe", "rules": Rules(deny=["run(ls)"])}]
    reports = await fan_out(ASKS, agents, cwd=repo.path, permissions="allow", rules={"deny": ["run(rm)"]})
    assert [report.text for report in reports] == ["['None', 'ls', 'make']", "['None', 'make']"]


async def test_a_providers_own_budget_stays_its_own(repo):
    @attrs.frozen(kw_only=True)
    class Thrifty(hagicode.Options):
        provider = "thrifty"
        budget: int = 0

    scribe, seen = runpy.run_path(str(Path(__file__).with_name("stand_in") / "scribe_provider.py")), []
    provider = attrs.evolve(scribe["describe_provider"](), name="thrifty", aliases=[], options=Thrifty)

    @hookimpl
    def build_command(options):
        seen.append(options)
        return scribe["build_command"](options)

    hooks = {"describe_provider": hookimpl(lambda: provider), "build_command": build_command}
    plugin = type("Plugin", (SimpleNamespace,), {"__hash__": object.__hash__})(**hooks, map_event=scribe["map_event"])
    shared = {"plugins": [plugin], "plugin_options": {"budget": {"tokens": 5}}}
    [report] = await fan_out("pass", [{"provider": "thrifty", "budget": 3}], cwd=repo.path, **shared)
    assert (seen[0].budget, report.stop_reason) == (3, "budget")


async def test_other_rules_make_a_completed_task_run_again_and_another_budget_does_not(repo):
    async def is_skipped(**options):
        [report] = await run_batch([Task("scribe", "say(1)", id="a", options=options)], cwd=repo.path, name="night")
        return report.from_earlier_run

    assert not await is_skipped()
    assert await is_skipped(budget={"tokens": 5000}, trust_project=False)
    assert not await is_skipped(rules={"allow": ["run(a)", "run(b)"]})
    assert await is_skipped(rules=Rules(["run(b)", "run(a)"]))


def test_limits_in_a_file_are_read_in_either_form_and_as_people_save_them(tmp_path):
    like_flags = {"allow": "run(a)", "Deny": ["edit(b)"], "max-tokens": 9.0, "MAX_COST": 2, "no-trust-project": True}
    rules = {"Allow": [" run(a) "], "deny": ["edit(b)"], "ask": None}
    like_options = {"rules": rules, "budget": {"Tokens": 9, "cost": 2}, "trust_project": False}
    closed = {"rules": {"allow": ["read-only"], "otherwise": " DENY"}}
    file = task_file(tmp_path, like_flags, like_options, {"rules": "Read-Only", "deny": None}, closed)
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    limits = {"rules": Rules(["run(a)"], deny=["edit(b)"]), "budget": Budget(tokens=9, cost=2)}
    assert [task.options for task in read_tasks(file, ["scribe"])] == [
        *[{"plugin_options": limits, "trust_project": False}] * 2,
        *[{"plugin_options": {"rules": READ_ONLY}}] * 2,
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ('"deny": "run(a)", "deny": "run(b)"', "`deny` is given twice"),
        ('"rules": {"deny": ["run(a)"], "Deny": []}', "`deny` is given twice"),
        ('"deny": "run(a), run(b)"', "give each by itself"),
        ('"deny": 5', "must be a list"),
        ('"deny": false', "must be a list"),
        ('"rules": ["run(a)"]', "`rules` must be like"),
        ('"rules": {"block": []}', "no key 'block'"),
        ('"max_tokens": "200,000"', "a whole number"),
        ('"max_tokens": 0', "above 0"),
        ('"max_cost": NaN', "US dollars"),
        ('"budget": 5', "`budget` must be like"),
        ('"trust_project": "no"', "trust_project"),
        ('"no_trust_project": "no"', "true or false"),
    ],
)
def test_a_bad_limit_in_a_file_is_named(tmp_path, fields, message):
    (file := tmp_path / "tasks.jsonl").write_text(f'{{"prompt": "a", {fields}}}')
    with pytest.raises(hagicode.InvalidOption, match=f"line 1: .*{message}"):
        read_tasks(file, ["scribe"])


def test_a_batch_of_the_release_resumes_under_a_budget(command, repo, tmp_path):
    """`stored` is what 15f3b7f wrote and printed for this file."""
    shutil.copytree(STORED / "batches", repo.path / ".git/hagicode/batches")
    arguments = ["--tasks", STORED / "night.jsonl", "-a", "scribe", "-C", repo.path, "--json"]
    done = command.run("fanout", *arguments, "-o", f"env.MENDED={tmp_path}", "--max-cost", 1, "--no-trust-project")
    now = {report["id"]: report for report in done.reports}
    assert (done.returncode, now.pop("c")["from_earlier_run"], len(now)) == (0, False, 2)
    for line in (STORED / "reports.jsonl").read_text().splitlines():
        then, added = json.loads(line), {"stop_reason": None, "warnings": []}
        assert json.loads(Report.from_json(line).to_json()) == then | added
        assert then["id"] == "c" or now[then["id"]] == then | added | {"from_earlier_run": True}


def test_rules_hold_without_the_console(repo):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(("hagicode_console", "click", "rich")))
import asyncio, hagicode_fanout
agents = [{{"provider": "scribe", "rules": {{"deny": ["run(ls)"]}}}}]
shared = {{"permissions": "allow", "rules": {{"deny": ["run(rm)"]}}, "check": "true"}}
[report] = asyncio.run(hagicode_fanout.fan_out({ASKS!r}, agents, **shared))
print(report.text, report.check_passed)"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=repo.path) == b"['None', 'make'] True\n"
