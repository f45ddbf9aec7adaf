"""A wrong check costs no turn."""

import re
import shutil
from pathlib import Path

import pytest

from hagicode_fanout import Task, fan_out, read_tasks, run_batch

pytestmark = pytest.mark.anyio

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def counted(tmp_path):
    (turns := tmp_path / "turns").touch()
    return f"write('answer', model); open({str(turns)!r}, 'a').write('x')", lambda: len(turns.read_text())


def test_the_command_warns_of_a_missing_program_and_judges_the_same_work_again(command, repo, counted):
    code, turns = counted
    arguments = ["fanout", code, "-a", "scribe:right", "-a", "scribe:wrong", "-C", repo.path]
    first = command.run(*arguments, "--check", "grpe -q right answer")
    assert first.returncode == 1 and first.stderr.startswith("Warning: The check's program 'grpe' was not found")
    name = re.search(r"without the agents.*--name (\S+)\.", first.stdout)[1]
    second = command.run(*arguments, "--check", "grep -q right answer", "--name", name)
    assert (second.returncode, turns(), len(repo.branches)) == (0, 2, 2) and "Winner: scribe:right" in second.stdout


@pytest.mark.parametrize("id", ["a", None])
async def test_only_a_changed_turn_or_a_lost_branch_costs_a_turn(repo, counted, id):
    code, turns = counted

    async def run(**fields):
        task = Task("scribe", code, id=id, options={"model": "m"}, **fields)
        [report] = await run_batch([task], cwd=repo.path, name="night")
        return report.status, report.check_passed, turns()

    assert await run(check="test -e tool") == ("completed", False, 1)
    assert await run(check="test -e tool", setup="false") == ("failed", None, 1)
    assert await run(check="test -e tool -a -e answer", setup="touch tool") == ("completed", True, 1)
    assert await run() == ("completed", None, 1)
    repo.git("branch", "-D", *repo.branches)
    assert await run(check="true") == ("completed", True, 2)


async def test_a_failed_turn_never_passes_by_a_new_check(repo):
    for check in ("false", "true"):
        [report] = await fan_out("write('a'); sys.exit(1)", ["scribe"], cwd=repo.path, check=check, name="n")
        assert (report.status, report.check_passed, report.from_earlier_run) == ("failed", None, False)


async def test_a_check_can_be_added_to_a_task_that_the_release_stored(repo):
    shutil.copytree(STORED / "batches", batches := repo.path / ".git/hagicode/batches")
    [file] = batches.glob("*/b-scribe-*")
    file.write_text(file.read_text().replace("24bfecab8c266ecfd0da502945f2d7e3b1afcfab", repo.head))
    repo.git("branch", "hagicode/night/b-scribe")
    task = read_tasks(STORED / "night.jsonl", ["scribe"], check="false")[1]
    [report] = await run_batch([task], cwd=repo.path, name="night")
    assert (report.session_id, report.check_passed) == ("session-12922", False)


@pytest.mark.parametrize(
    ("check", "setup", "missing"),
    [
        ("A=1 nope -q && true | ./made.sh > out; ls", None, ["nope", "./made.sh"]),
        ("if [ -e a ]; then sh -c 'x; y' 2>&1; fi; cd src && ./elsewhere", None, []),
        ("./tool && nope", "touch tool; chmod +x tool", ["nope"]),
    ],
)
async def test_a_missing_program_is_warned_of_before_the_agent_starts(repo, caplog, check, setup, missing):
    warned = {}

    def on_progress(task, doing):
        warned[doing] = re.findall("program '(.*?)'", caplog.text)

    [report] = await fan_out("pass", ["scribe"], cwd=repo.path, check=check, setup=setup, on_progress=on_progress)
    assert warned["starting"] == missing and (report.status, len(report.warnings)) == ("completed", len(missing))
    assert setup or warned["checking out"] == missing


def test_denied_requests_are_said_plainly_with_the_flag_that_helps(command, repo):
    done = command.run("fanout", "ask(); ask()", "-a", "scribe", "-C", repo.path)
    assert "scribe: Nothing changed, and 2 requests were denied.\n--permissions edits" in done.stdout
