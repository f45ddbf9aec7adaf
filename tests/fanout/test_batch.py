import json

import pytest

import hagicode
from hagicode_fanout import Report, Task, fan_out, read_tasks, run_batch, run_in_clone

pytestmark = pytest.mark.anyio


async def test_a_batch_run_again_does_only_what_did_not_complete_or_has_changed(repo, tmp_path):
    def task(id, code="pass"):
        return Task("scribe", f"open({str(tmp_path / 'ran')!r}, 'a').write({id!r}); write('f'); {code}", id=id)

    flaky = task("b", f"assert os.path.exists({str(tmp_path / 'fixed')!r})")
    first = await run_batch([task("a"), flaky, task("c")], cwd=repo.path, name="night")
    assert [report.status for report in first] == ["completed", "failed", "completed"]
    (tmp_path / "fixed").touch()
    (tmp_path / "ran").unlink()
    repo.git("merge", "-q", first[0].branch)

    second = await run_batch([task("c", "write('g')"), flaky, task("a")], cwd=repo.path, name="night")
    assert sorted((tmp_path / "ran").read_text()) == ["b", "c"]
    assert [(report.status, report.from_earlier_run, report.branch) for report in second] == [
        ("completed", False, "hagicode/night/c-2"),
        ("completed", False, "hagicode/night/b-2"),
        ("completed", True, "hagicode/night/a"),
    ]


async def test_a_batch_cannot_run_twice_at_once(repo):
    async def second_run(job, on_progress):
        with pytest.raises(hagicode.UsageError, match="running already"):
            await run_batch([], cwd=repo.path, name="night")
        return Report(id="", provider="any", status="completed"), b""

    [report] = await run_batch([Task("any", "go")], cwd=repo.path, name="night", executor=second_run)
    assert report.status == "completed"


async def test_stored_progress_of_version_1_is_read_and_others_are_refused(repo):
    (folder := repo.path / ".git/hagicode/batches/night-176473d73133").mkdir(parents=True)
    stored = {
        "version": 1,
        "fingerprint": "ff2ebab3adaa1757440d05e90b40520a610f19389c044624cbe5d294df748f85",
        "key": "k",
        "commit": "c",
        "report": {"id": "a", "provider": "scribe", "status": "completed", "text": "stored", "usage": {"cost": 1}},
    }
    (file := folder / "a-ca978112ca1b.json").write_text(json.dumps(stored))
    tasks = [Task("scribe", "go", id="a")]
    [report] = await run_batch(tasks, cwd=repo.path, name="night")
    assert (report.text, report.usage.cost, report.from_earlier_run) == ("stored", 1, True)
    for content, message in [(json.dumps(stored | {"version": 2}), "Upgrade"), ("{", "damaged")]:
        file.write_text(content)
        with pytest.raises(hagicode.InvalidOption, match=message):
            await run_batch(tasks, cwd=repo.path, name="night")


async def test_a_patch_from_a_clone_gives_the_same_tree_and_report_as_a_worktree(repo, scratch):
    code = """
write('image', bytes(range(256))); write('latin ü.txt', b'caf\\xe9 \\r\\nno end'); write('empty', '')
os.rename('code.txt', 'moved.txt'); os.chmod('image', 0o755); os.symlink('image', 'link'); os.remove('../.gitignore')"""
    before, where = repo.state(), {"cwd": repo.path / "src", "check": "test -x image"}
    [here] = await fan_out(code, ["scribe"], **where)
    [there] = await fan_out(code, ["scribe"], executor=run_in_clone, **where)
    assert there.check_passed and there.changes == here.changes and here.changes.files == 6
    assert repo.git("rev-parse", f"{there.branch}^{{tree}}") == repo.git("rev-parse", f"{here.branch}^{{tree}}")
    assert repo.state() == before and not list(scratch.iterdir())


async def test_an_executor_gets_origin_without_its_login_once_the_commit_is_pushed(repo):
    sources = []

    async def note(job, on_progress):
        sources.append(job.repository)
        raise RuntimeError("lost")

    repo.git("remote", "add", "origin", "https://me:token@example.com/site.git")
    await fan_out("go", ["any"], cwd=repo.path, executor=note)
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    [report] = await fan_out("go", ["any"], cwd=repo.path, executor=note)
    assert sources == [str(repo.path), "https://example.com/site.git"]
    assert (report.status, report.error) == ("failed", "RuntimeError: lost")


def test_a_task_file_is_read_as_people_save_it(tmp_path):
    clean, messy = tmp_path / "clean.jsonl", tmp_path / "messy.jsonl"
    clean.write_text('{"id": "7", "prompt": "a\u2028b"}\n{"prompt": "c", "agent": "x", "permissions": "edits"}\n')
    messy.write_bytes(
        '\ufeff{"ID": 7, "Prompt": "a\u2028b", "check": null}\r\n \r\n'
        '{"prompt": "c", "provider": "X", "permissions": "Edits"}'.encode()
    )
    tasks = read_tasks(clean, ["y", "z:big"], check="make", permissions="ask")
    assert read_tasks(messy, ["y", "z:big"], check="make", permissions="ask") == tasks
    assert [(task.id[:2], task.provider, task.check, task.options) for task in tasks] == [
        ("7-", "y", "make", {"permissions": "ask"}),
        ("7-", "z", "make", {"permissions": "ask", "model": "big"}),
        ("x-", "x", "make", {"permissions": "edits"}),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no task"),
        (b'\n{"prompt": "a",}', "line 2: This is not JSON"),
        (b"[]", "is an object"),
        (b'{"promt": "a"}', "no field 'promt'"),
        (b'{"prompt": "a"}', "no `agent`"),
        (b'{"agent": "x"}', "`prompt` must be text"),
        (b'{"prompt": "a", "agent": "x", "env": {}}', "no field 'env'"),
        (b'{"prompt": "a", "agent": "x", "timeout": "1"}', "line 1: `timeout` must be a number"),
        (b'{"prompt": "a", "agent": "x", "id": "i"}\n' * 2, "2 tasks have the id 'i'"),
        (b'{"prompt": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_bad_task_file_names_the_cause(tmp_path, content, message):
    (file := tmp_path / "tasks.jsonl").write_bytes(content)
    with pytest.raises(hagicode.InvalidOption, match=message):
        read_tasks(file)
