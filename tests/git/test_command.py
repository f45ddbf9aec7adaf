import json
import re

import pytest


@pytest.fixture
def projects(git, commit, repo, tmp_path):
    git(tmp_path, "clone", repo, "[red]\x1b[2J\nclone")
    commit(tmp_path / "[red]\x1b[2J\nclone", "b.txt", "two")
    git(repo, "remote", "add", "origin", "https://me:secret@example.invalid/a")
    (repo / "a.txt").write_text("changed")
    (tmp_path / "broken/.git").mkdir(parents=True)


def test_table(hagicode, projects, repo):
    done = hagicode("repos")
    assert [re.split(r"  +", line) for line in done.stdout.splitlines()] == [
        ["PATH", "BRANCH", "UPSTREAM", "STATE", "REMOTE"],
        [r"[red]\x1b[2J\nclone", "main", "origin/main +1", "clean", str(repo)],
        ["broken", "broken"],
        ["repo", "main", "1 unstaged", "https://***@example.invalid/a"],
    ]
    assert done.returncode == 1
    assert re.fullmatch(r"Error: .*broken: not a Git repository.*\n", done.stderr)


def test_json(hagicode, projects, repo, tmp_path):
    done = hagicode("repos", tmp_path, "--json", "--skip", "*clone")
    broken, changed = map(json.loads, done.stdout.splitlines())
    assert broken["error"] and (broken["branch"], broken["dirty"]) == (None, None)
    assert (changed["path"], changed["branch"], changed["dirty"]) == (str(repo), "main", True)
    assert "secret" not in done.stdout + done.stderr


def test_success_nothing_found_and_wrong_use(hagicode, repo):
    assert hagicode("repos", "repo").returncode == 0
    empty = hagicode("repos", "--depth", "0", "--json")
    assert (empty.returncode, empty.stdout) == (0, "")
    assert "no Git repositories" in empty.stderr
    missing = hagicode("repos", "missing")
    assert (missing.returncode, missing.stderr) == (2, "Error: missing is not a folder. Check the path.\n")
