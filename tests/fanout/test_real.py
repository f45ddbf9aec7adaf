import contextlib
import json
import venv

import pytest

from hagicode.process import install_folder
from hagicode_fanout import fan_out
from hagicode_testing import Call, Sandbox, Say, ScriptedModel

PROMPT = "Write the answer to answer.txt."


@pytest.mark.real
@pytest.mark.smoke
def test_three_real_clis_of_which_one_fails_the_check(command, repo, tmp_path):
    answers = {"claude": "42", "codex": "41", "pi": "42; echo why >> answer.txt"}
    before, arguments = repo.state(), []
    with contextlib.ExitStack() as stack:
        for name, answer in answers.items():
            model = stack.enter_context(ScriptedModel())
            sandbox = Sandbox(name, tmp_path / name, model.url)
            model.script(PROMPT, Call(*sandbox.offline.shell(f"> answer.txt echo {answer}")), Say(f"{name} is done."))
            options = sandbox.options(install_folder() / "bin" / name)
            del options["cwd"]
            arguments += ["--agent", name]
            for key, value in options.items():
                arguments += ["-o", f"{name}:{key}={value if isinstance(value, str) else json.dumps(value)}"]
        check = "grep -qx 42 answer.txt"
        done = command.run(
            "fanout", PROMPT, *arguments, "--check", check, "-C", repo.path, "--permissions", "allow", "--json"
        )

    reports = {report["provider"]: report for report in done.reports}
    assert {name: (it["status"], it["check_passed"], it["text"]) for name, it in reports.items()} == {
        "claude": ("completed", True, "claude is done."),
        "codex": ("completed", False, "codex is done."),
        "pi": ("completed", True, "pi is done."),
    }
    assert all(it["usage"]["output_tokens"] and it["changes"]["files"] == 1 for it in reports.values())
    assert done.returncode == 0 and "Winner: claude" in done.stderr
    assert repo.state() == before and repo.worktrees == 1
    repo.git("merge", reports["claude"]["branch"])
    assert (repo.path / "answer.txt").read_text() == "42\n"


@pytest.mark.real
@pytest.mark.anyio
@pytest.mark.parametrize("name", ["claude", "codex", "copilot", "gemini", "hermes", "opencode", "pi"])
async def test_a_real_clis_shell_imports_the_worktrees_code(repo, tmp_path, name):
    venv.create(tmp_path / "venv", symlinks=True)
    [site_packages] = tmp_path.glob("venv/lib/*/site-packages")
    (site_packages / "project.pth").write_text(str(repo.path / "src"))
    (repo.path / "src/calc.py").write_text("print(41)")
    repo.git("add", ".")
    repo.git("commit", "-qm", "Add it")
    line = f"echo 'print(42)' > src/calc.py; {tmp_path}/venv/bin/python -Bm calc > answer.txt"
    with ScriptedModel() as model:
        sandbox = Sandbox(name, tmp_path / name, model.url)
        model.script(PROMPT, Call(*sandbox.offline.shell(line)), Say("Done."))
        options = sandbox.options(install_folder() / "bin" / name) | {"permissions": "allow"}
        del options["cwd"]
        [report] = await fan_out(PROMPT, [name], cwd=repo.path, check="cat answer.txt", **options)
    assert (report.error, report.check_output) == (None, "42\n")
