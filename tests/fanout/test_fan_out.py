import anyio
import pytest

import hagicode
from hagicode_fanout import Changes, Report, Task, fan_out, run_batch, winner

pytestmark = pytest.mark.anyio
both_loops = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])


@both_loops
async def test_each_agent_gets_its_own_branch_and_verdict(repo, scratch, anyio_backend):
    code = """
write('answer', {'short': 'right\\n', 'long': 'right\\nand more\\n'}.get(model, 'wrong\\n')); write('build.log')
if model == 'crash': sys.exit(3)
say(model)"""
    agents = ["scribe:long", "Scribe:short", "scribe:wrong", "clerk:crash", {"provider": "scribe", "executable": "/no"}]
    check = "touch litter; cat answer; grep -q right answer"
    long, short, wrong, crash, missing = reports = await fan_out(code, agents, cwd=repo.path, check=check)

    assert [(report.status, report.check_passed) for report in reports] == [
        ("completed", True),
        ("completed", True),
        ("completed", False),
        ("failed", None),
        ("failed", None),
    ]
    assert winner(reports) is short
    assert (short.provider, short.text, short.usage.cost, short.base) == ("scribe", "short", 0.25, repo.head)
    assert short.seconds > 0 and short.session_id
    assert long.changes == Changes(files=1, insertions=2)
    assert repo.git("diff", "--name-only", "main", long.branch) == "answer"
    assert wrong.check_output == "wrong\n"
    assert crash.error_kind == "crashed" and repo.git("show", f"{crash.branch}:answer") == "wrong"
    assert "not found" in missing.error and missing.branch is None
    assert (len(repo.branches), repo.worktrees, list(scratch.iterdir())) == (4, 1, [])
    assert [Report.from_json(report.to_json()) for report in reports] == reports


async def test_the_users_tree_index_and_hooks_are_left_alone_even_from_inside_a_git_hook(repo, monkeypatch, tmp_path):
    (repo.path / "staged").write_text("staged")
    repo.git("add", "staged")
    (repo.path / "src/code.txt").write_text("unsaved thought")
    (hook := repo.path / ".git/hooks/reference-transaction").parent.mkdir()
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/hook-ran\n")
    hook.chmod(0o755)
    repo.git("config", "commit.gpgsign", "true")
    before = repo.state()
    with monkeypatch.context() as inside:
        inside.setenv("GIT_DIR", str(repo.path / ".git"))
        inside.setenv("GIT_INDEX_FILE", str(repo.path / ".git/index"))
        code = "say(open('code.txt').read()); write('new'); os.system('git add -A')"
        [report] = await fan_out(code, ["scribe"], cwd=repo.path / "src", check="git rm -qf code.txt")
    assert (report.text, report.check_passed) == ("one\ntwo\n", True)
    assert repo.git("diff", "--name-only", "main", report.branch) == "src/new"
    assert repo.state() == before and not (tmp_path / "hook-ran").exists()


async def test_work_survives_an_agent_that_commits_switches_branch_and_removes_dot_git(repo):
    commit = "git switch -qc own && git add -A && git -c user.name=a -c user.email=a@b commit -qm mine"
    [report] = await fan_out(
        f"write('a'); os.system({commit!r}); write('b'); os.remove('.git')", ["scribe"], cwd=repo.path
    )
    assert repo.git("diff", "--name-only", "main", report.branch).split() == ["a", "b"]
    assert repo.worktrees == 1


async def test_work_that_no_commit_can_hold_is_a_failure_and_is_kept(repo, scratch):
    nest = "git init -q inner && cd inner && touch f && git add f && git -c user.name=a -c user.email=a@b commit -qm f"
    [report] = await fan_out(f"os.system({nest!r})", ["scribe"], cwd=repo.path, check="true")
    await run_batch([], cwd=repo.path)
    [kept] = scratch.glob("*/*/inner/f")
    assert (report.status, report.check_passed) == ("failed", None) and str(kept.parents[1]) in report.error


async def test_concurrency_is_bounded(repo):
    running, most = set(), []

    def on_progress(task, doing):
        running.add(task.id)
        most.append(len(running))

    reports = await fan_out(
        "pass",
        ["scribe"] * 3,
        cwd=repo.path,
        concurrency=2,
        on_progress=on_progress,
        on_report=lambda it: running.remove(it.id),
    )
    assert max(most) == 2 and [report.id for report in reports] == ["scribe", "scribe-2", "scribe-3"]


async def test_nothing_is_approved_by_default_and_a_check_has_a_limit(repo):
    [report] = await fan_out("say(ask())", ["scribe"], cwd=repo.path, check="echo begun; sleep 60", check_timeout=0.3)
    assert (report.text, report.denied, report.check_passed) == ("False", 1, False)
    assert "longer than 0.3 s" in report.check_output


@both_loops
async def test_cancelling_stops_the_agents_keeps_their_work_and_reports_every_task(
    repo, hanging, scratch, anyio_backend
):
    reports = []
    tasks = [Task("scribe", hanging.code, id=id) for id in "ab"]
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: run_batch(tasks, cwd=repo.path, concurrency=1, on_report=reports.append))
        await anyio.to_thread.run_sync(hanging.wait)
        group.cancel_scope.cancel()
    assert not hanging.alive()
    assert [report.status for report in reports] == ["cancelled"] * 2
    [branch] = [report.branch for report in reports if report.branch]
    assert repo.git("diff", "--name-only", "main", branch) == "half.txt"
    assert (repo.worktrees, list(scratch.iterdir())) == (1, [])


async def test_a_callbacks_exception_comes_out_bare(repo):
    with pytest.raises(ZeroDivisionError):
        await fan_out("pass", ["scribe"], cwd=repo.path, on_progress=lambda *_: 1 / 0)
    assert (repo.worktrees, repo.branches) == (1, [])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"agents": ["scribe", "scrybe"]}, "Did you mean 'scribe'"),
        ({"agents": "scribe"}, "list of one or more"),
        ({"prompt": " "}, "`prompt` must be text"),
        ({"concurrency": 0}, "1 or more"),
        ({"base": "--all"}, "is no commit"),
        ({"cwd": "scratch"}, "Git repository"),
    ],
)
async def test_wrong_use_starts_nothing(repo, keywords, message):
    with pytest.raises(hagicode.UsageError, match=message):
        await fan_out(**{"prompt": "pass", "agents": ["scribe"], "cwd": repo.path} | keywords)
    assert repo.branches == []
