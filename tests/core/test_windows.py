"""What only Windows has: npm's shims, drives, and programs with a suffix. These need Node on PATH."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hagicode
from hagicode.process import find_executable, run_command

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")]

PROMPTS = ['say "hi" & echo x > made', "%PATH% !PATH! ^ | <", "two\r\nlines", "ends in \\", '\\"', "", "日本語 é 🦆"]
ECHO = "console.log(JSON.stringify([process.execPath, process.execArgv, process.argv.slice(2)]))"


@pytest.fixture(scope="module")
def npm_folder(tmp_path_factory):
    """npm itself writes the shims."""
    root = tmp_path_factory.mktemp("npm") / "Program Files 日本 & é"
    (package := root / "source").mkdir(parents=True)
    runtimes = {"plain": "node", "flagged": "-S node --no-warnings", "on-bun": "bun"}
    for name, runtime in runtimes.items():
        (package / f"{name}.js").write_text(f"#!/usr/bin/env {runtime}\n{ECHO}", newline="")
    programs = {name: f"{name}.js" for name in runtimes}
    (package / "package.json").write_text(json.dumps({"name": "tool", "version": "1.0.0", "bin": programs}))
    node = Path(shutil.which("node"))
    npm = [node, node.with_name("node_modules") / "npm/bin/npm-cli.js", "install", "--global", "--offline"]
    subprocess.run(
        [*npm, "--install-links", f"--prefix={root / 'npm'}", package], check=True, input=b"", capture_output=True
    )
    return root / "npm"


@pytest.mark.parametrize(("name", "flags"), [("plain", []), ("flagged", ["--no-warnings"])])
async def test_a_shim_is_found_and_takes_any_prompt(npm_folder, name, flags):
    assert find_executable(name, env={"APPDATA": str(npm_folder.parent)}) == npm_folder / f"{name}.cmd"
    result = await run_command([name, *PROMPTS], env={"APPDATA": str(npm_folder.parent)})
    assert json.loads(result.stdout)[1:] == [flags, PROMPTS] and not os.listdir()


async def test_a_shim_runs_on_the_runtime_that_it_names(npm_folder):
    with pytest.raises(hagicode.ExecutableNotFound, match="runs on bun"):
        await run_command([npm_folder / "on-bun"])
    shutil.copy(shutil.which("node"), npm_folder / "bun.exe")
    assert Path(json.loads((await run_command([npm_folder / "on-bun"])).stdout)[0]).name == "bun.exe"


async def test_another_batch_file_takes_only_plain_arguments(tmp_path):
    (batch := tmp_path / "tool.bat").write_text("@echo %1\n@exit /b 3")
    result = await run_command([batch, "plain"])
    assert (result.status, result.exit_code, result.stdout.strip()) == ("failed", 3, "plain")
    with pytest.raises(hagicode.InvalidOption, match="batch file"):
        await run_command([batch, "a & b"])


def test_the_usual_folders_are_searched_but_not_the_current_one(tmp_path):
    env = {"USERPROFILE": str(tmp_path / "home"), "PATH": "."}
    Path("tool.exe").touch()
    assert find_executable("tool", env=env) is None
    (folder := tmp_path / "home/scoop/shims").mkdir(parents=True)
    (folder / "tool.exe").touch()
    assert find_executable("tool", env=env) == folder / "tool.exe"


async def test_a_command_that_times_out_ends_with_its_children(noted):
    child = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])"
    code = f"import subprocess, sys; print((child := {child}).pid, flush=True); child.wait()"
    result = await run_command([sys.executable, "-c", code], timeout=5)
    Path("child").write_text(result.stdout)
    noted.wait("child")
    assert result.status == "timed_out" and int(result.stdout) and not noted.alive()


async def test_edits_in_a_folder_of_any_name_and_on_another_drive(tmp_path):
    (cwd := tmp_path / "My Project 日本語 é").mkdir()
    paths = [
        str(cwd / "ファイル.txt"),
        str(cwd).upper() + "\\a.txt",
        "Q:\\a.txt",
        "Q:a.txt",
        ".GIT\\config",
        ".envrc::$DATA",
    ]
    code = f"say(os.getcwd()); [ask(str(n), 'edit', [path]) for n, path in enumerate({paths!a})]"
    async with hagicode.open_session("stand-in", cwd=cwd, permissions="edits") as session, session.stream(code) as turn:
        outcomes = [event.outcome async for event in turn if isinstance(event, hagicode.RequestResolved)]
    assert turn.result.text == str(cwd) and outcomes == ["allowed"] * 2 + ["denied"] * 4
