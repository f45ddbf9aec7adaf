"""The agent and the check see the worktree's code, whatever is installed from the user's checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest

import hagicode
from hagicode_fanout import Changes, fan_out, run_in_clone, winner

pytestmark = pytest.mark.anyio

PROJECT = """
[project]
name = "calc"
version = "1"
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
"""
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, {init!r}) if name == "calc" else None
sys.meta_path.insert(0, Finder)
"""
EDITS = """
import shutil, subprocess
if model == 'gone': shutil.rmtree('src')
else: write('src/calc/__init__.py', 'answer = 42' if model == 'right' else 'raise SystemExit(1)')
say(subprocess.run(['python', '-c', 'import calc; print(calc.answer)'], capture_output=True, text=True).stdout)"""
AGENTS = ["scribe:right", "scribe:broken", "scribe:gone"]


def commit(repo, files):
    for name, text in files.items():
        (repo.path / name).parent.mkdir(parents=True, exist_ok=True)
        (repo.path / name).write_text(text)
    repo.git("add", ".")
    repo.git("commit", "-qm", "More")


@pytest.fixture
def site_packages(repo, monkeypatch):
    """Of an active virtualenv, inside a project with a `src` layout."""
    ignored = ".venv\n__pycache__\n"
    commit(repo, {"pyproject.toml": PROJECT, "src/calc/__init__.py": "answer = 41", ".gitignore": ignored})
    venv.create(repo.path / ".venv", symlinks=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(repo.path / ".venv"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # So that the checkout can be compared byte for byte.
    monkeypatch.setenv("PATH", f"{repo.path / '.venv/bin'}{os.pathsep}{os.environ['PATH']}")
    [folder] = repo.path.glob(".venv/lib/*/site-packages")
    (folder / "third_party.py").write_text("")
    return folder


@pytest.mark.parametrize("install", ["uv", "finder", "link", "clone"])
async def test_an_editable_install_leads_to_the_agents_code(repo, site_packages, install):
    if install == "uv":
        subprocess.run(
            ["uv", "pip", "install", "-q", "--offline", "--python=.venv", "-e", repo.path], cwd=repo.path, check=True
        )
    elif install == "finder":
        (site_packages / "finder.py").write_text(FINDER.format(init=str(repo.path / "src/calc/__init__.py")))
        (site_packages / "calc.pth").write_text("import finder")
    else:
        (site_packages / "calc").symlink_to(repo.path / "src/calc")
    assert subprocess.check_output(["python", "-Bc", "import calc; print(calc.answer)"]) == b"41\n"
    before, check = repo.state(), "python -Bc 'import third_party, calc; print(calc.answer)'"
    executor = run_in_clone if install == "clone" else None
    reports = await fan_out(EDITS, AGENTS, cwd=repo.path, check=check, executor=executor)
    verdicts = [(report.text, report.check_passed) for report in reports]
    assert verdicts == [("42\n", True), ("", False), ("", False)] and reports[0].check_output == "42\n"
    assert winner(reports) is reports[0] and repo.state() == before


async def test_pythons_own_sitecustomize_still_runs_and_another_tasks_install_is_not_used(repo, site_packages, scratch):
    (site_packages / "sitecustomize.py").write_text("print('customized')")
    (other := scratch / "hagicode-fanout-other/my repo/src/calc").mkdir(parents=True)
    (other / "__init__.py").write_text("answer = 0")
    (site_packages / "calc.pth").write_text(str(other.parent))
    [report] = await fan_out(EDITS, AGENTS[:1], cwd=repo.path)
    assert report.text == "customized\n42\n"


async def test_a_check_that_drops_pythonpath_is_refused_before_any_agent(repo, site_packages):
    (site_packages / "calc.pth").write_text(str(repo.path / "src"))
    for python in ("python -I", "PYTHONPATH=. python"):
        with pytest.raises(hagicode.InvalidOption, match=r"editable install.*--setup"):
            await fan_out(EDITS, AGENTS, cwd=repo.path, check=f"{python} -c 'import calc'")
    [report] = await fan_out(EDITS, AGENTS[:1], cwd=repo.path, check="python -I -c 'import calc'", setup="true")
    assert "editable install" in report.error and repo.branches == []
    [report] = await fan_out(EDITS, AGENTS[1:2], cwd=repo.path, check="PYTHONPATH=src python -c 'import calc'")
    assert report.check_passed is False


async def test_a_virtualenv_from_the_setup_is_active_and_no_part_of_the_change(repo, site_packages):
    install = "python -c \"import site; open(site.getsitepackages()[0] + '/own.py', 'w')\""
    setup = f"{sys.executable} -m venv --without-pip venv && {install} && touch made kept && echo 3 >> src/code.txt"
    code = "write('kept'); write('venv/later'); say(os.environ['VIRTUAL_ENV'] == os.path.abspath('venv'))"
    [report] = await fan_out(code, ["scribe"], cwd=repo.path, setup=setup, check="python -c 'import own' && ls made")
    assert (report.text, report.check_passed) == ("True", True) and not (site_packages / "own.py").exists()
    assert repo.git("diff", "--name-only", "main", report.branch) == "kept"


async def test_a_failed_setup_pays_no_agent(repo, scratch, tmp_path):
    code = f"write({str(tmp_path / 'ran')!r})"
    [report] = await fan_out(code, ["scribe"], cwd=repo.path, setup="touch a; echo no such package >&2; exit 1")
    assert (report.status, report.error_kind, report.error) == ("failed", "setup", "The setup failed.\nno such package")
    assert not (tmp_path / "ran").exists() and (repo.branches, list(scratch.iterdir())) == ([], [])


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize("setup", [None, 'ln -s "$NODE_PATH" node_modules'])
async def test_workspace_links_lead_to_the_agents_code(repo, monkeypatch, setup):
    files = {"package.json": json.dumps({"workspaces": ["packages/*"]}), ".gitignore": "node_modules/"}
    commit(repo, files | {f"packages/{name}/index.js": "module.exports = 'old'" for name in "ab"})
    (modules := repo.path / "node_modules/@my").mkdir(parents=True)
    (modules / "a").symlink_to("../../packages/a")
    (modules / "b").symlink_to(repo.path / "packages/b")
    (modules.parent / "outside.js").write_text("module.exports = require('@my/a')")
    monkeypatch.setenv("NODE_PATH", str(modules.parent))
    code = "for name in 'ab': write(f'packages/{name}/index.js', 'module.exports = 42')\nwrite('node_modules/new')"
    before, check = repo.state(), "node -p \"['@my/a', '@my/b', 'outside'].map(it => require(it)).join()\""
    [report] = await fan_out(code, ["scribe"], cwd=repo.path, check=check, setup=setup)
    assert (report.check_output, report.changes) == ("42,42,42\n", Changes(files=2, insertions=2, deletions=2))
    assert repo.state() == before


async def test_the_repositorys_own_programs_on_the_path_are_the_worktrees(repo, monkeypatch):
    commit(repo, {"bin/verdict": "exit 0"})
    (repo.path / "bin/verdict").chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo.path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    code = "write('bin/verdict', 'echo mine; exit 1'); os.chmod('bin/verdict', 0o755)"
    [report] = await fan_out(code, ["scribe"], cwd=repo.path, check="verdict")
    assert (report.check_passed, report.check_output) == (False, "mine\n")


@pytest.fixture
def with_submodules(repo, tmp_path):
    """`lib`, which has `inner`. Their URLs lead nowhere any more, so only the user's checkout has them."""
    inner, lib = (type(repo)(tmp_path / name) for name in ("inner", "lib"))
    local = ("-c", "protocol.file.allow=always", "submodule")
    for each in (inner, lib):
        each.path.mkdir()
        each.git("init", "-q", "--template=")
        commit(each, {"file": each.path.name})
    for outer, each in ((lib, inner), (repo, lib)):
        outer.git(*local, "add", "-q", f"../{each.path.name}")
        commit(outer, {})
    repo.git(*local, "update", "-q", "--init", "--recursive")
    for each in (inner, lib):
        each.path.rename(each.path.with_suffix(".moved"))
    return repo


@pytest.mark.parametrize("executor", [None, run_in_clone])
async def test_submodules_come_along_and_work_inside_one_is_never_passed_off_as_saved(with_submodules, executor):
    repo = with_submodules
    before, settings = repo.state(), (repo.path / ".git/config").read_text()
    code = "write('new' if model == 'outside' else 'lib/inner/file')"
    agents, check = ["scribe:outside", "scribe:inside"], "cat lib/file lib/inner/file"
    outside, inside = await fan_out(code, agents, cwd=repo.path, check=check, executor=executor)
    assert (outside.check_output, outside.changes.files) == ("libinner", 1)
    assert (inside.error_kind, inside.check_passed) == ("unsaved", None) and "lib/inner has changes" in inside.error
    assert repo.state() == before and (repo.path / ".git/config").read_text() == settings


async def test_a_submodule_that_the_user_lacks_comes_from_its_url_or_is_warned_of(with_submodules, monkeypatch):
    repo = with_submodules
    repo.git("submodule", "deinit", "-f", "lib")
    (settings := repo.path.with_name("gitconfig")).write_text('[protocol "file"]\nallow = always')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    repo.path.with_name("lib.moved").rename(repo.path.with_name("lib"))
    [report] = await fan_out("pass", ["scribe"], cwd=repo.path, check="cat lib/file")
    assert report.check_output == "lib" and "inner is left empty" in report.warnings[0]


async def test_a_login_in_a_submodules_url_stays_out_of_the_warning(with_submodules, monkeypatch):
    repo = with_submodules
    repo.git("submodule", "deinit", "-f", "lib")
    repo.git("remote", "add", "origin", "https://me:dummy-token@localhost/site")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "none")
    [report] = await fan_out("pass", ["scribe"], cwd=repo.path)
    assert "https://localhost/lib" in report.warnings[0] and "dummy-token" not in report.to_json()
