import os
import shutil

import pytest

from hagicode.process import find_executable
from hagicode_git import BrokenRepository, Remote, inspect_repository, scan


@pytest.fixture
def inspect(use_git):
    def inspect(path):
        state = inspect_repository(path, use_git=use_git)
        assert state.approximate == (not use_git)
        return state

    return inspect


def test_head(inspect, git, commit, tmp_path):
    git(tmp_path, "init", "-b", "feature/新")
    state = inspect(tmp_path)
    assert (state.head, state.branch, state.commit, state.dirty) == ("unborn", "feature/新", None, False)
    commit(tmp_path, "a.txt", "one")
    git(tmp_path, "pack-refs", "--all")
    sha, state = git(tmp_path, "rev-parse", "HEAD"), inspect(tmp_path)
    assert (state.head, state.branch, state.commit, state.upstream) == ("branch", "feature/新", sha, None)
    git(tmp_path, "checkout", "--detach")
    state = inspect(tmp_path)
    assert (state.head, state.branch, state.commit) == ("detached", None, sha)


def test_changes(inspect, git, commit, repo):
    commit(repo, ".gitignore", "*.log\n")
    commit(repo, "b c.txt", "two\n")
    (repo / "new").mkdir()
    odd = os.fsdecode(b"line\nbreak \xff")
    for name in ("a.txt", "x.log", "new/file", odd):
        (repo / name).write_text("changed")
    git(repo, "add", "a.txt")
    git(repo, "config", "status.showUntrackedFiles", "no")
    (repo / "b c.txt").unlink()
    state = inspect(repo)
    assert (state.staged, state.unstaged, state.untracked) == (("a.txt",), ("b c.txt",), (odd, "new/"))
    assert state.dirty


def test_upstream(inspect, git, commit, repo, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", repo, clone)
    commit(clone, "mine", "1")
    commit(clone, "mine", "2")
    commit(repo, "theirs", "1")
    git(clone, "fetch")
    state = inspect(clone)
    assert (state.upstream, state.ahead, state.behind, state.dirty) == ("origin/main", 2, 1, False)
    assert state.remotes == (Remote(name="origin", url=str(repo)),)
    git(clone, "update-ref", "-d", "refs/remotes/origin/main")
    state = inspect(clone)
    assert (state.upstream, state.ahead, state.behind) == ("origin/main", None, None)


@pytest.mark.parametrize(
    ("command", "operation"),
    [
        ("merge main", "merge"),
        ("rebase main", "rebase"),
        ("rebase --apply main", "rebase"),
        ("cherry-pick main", "cherry-pick"),
        ("revert main", "revert"),
        ("am -3 ../patch", "am"),
    ],
)
def test_a_conflict_in_a_linked_worktree(inspect, git, commit, repo, tmp_path, command, operation):
    linked = tmp_path / "linked"
    git(repo, "worktree", "add", linked)
    commit(repo, "a.txt", "theirs\n")
    commit(linked, "a.txt", "ours\n")
    (tmp_path / "patch").write_text(git(repo, "format-patch", "-1", "--stdout") + "\n")
    git(linked, *command.split(), check=False)
    state = inspect(linked)
    assert (state.operation, state.conflicts, state.dirty) == (operation, ("a.txt",), True)
    assert state.staged == state.unstaged == state.untracked == ()
    assert inspect(repo).operation is None


def test_bisect(inspect, git, repo):
    git(repo, "bisect", "start")
    assert inspect(repo).operation == "bisect"


def test_a_rename_is_one_change(git, repo):
    git(repo, "mv", "a.txt", "? b.txt")
    assert inspect_repository(repo).staged == ("? b.txt",)


def test_a_change_of_mode_is_seen(repo):
    (repo / "a.txt").chmod(0o755)
    assert inspect_repository(repo).unstaged == ("a.txt",)


@pytest.mark.parametrize(
    "commands",
    [
        ["update-index --split-index"],
        ["sparse-checkout set --cone --sparse-index other"],
        ["config core.repositoryformatversion 1", "config extensions.preciousObjects true"],
        ["branch -m (detached)"],
    ],
)
def test_layouts_that_mislead_a_reader(git, commit, repo, commands):
    commit(repo, "sub/b.txt", "two")
    for command in commands:
        git(repo, *command.split())
    state = inspect_repository(repo)
    assert (state.branch, state.dirty) == (git(repo, "branch", "--show-current"), False)


def test_sha256(inspect, new_repo):
    state = inspect(new_repo("new", "--object-format=sha256"))
    assert (len(state.commit), state.dirty) == (64, False)


def test_reftable(git, commit, tmp_path):
    if not git(tmp_path, "init", "--ref-format=reftable", check=False):
        pytest.skip("needs git 2.45")
    assert inspect_repository(tmp_path).head == "unborn"
    commit(tmp_path, "a.txt", "one")
    state = inspect_repository(tmp_path)
    assert (state.branch, state.commit) == ("main", git(tmp_path, "rev-parse", "HEAD"))
    with pytest.raises(BrokenRepository, match="install git"):
        inspect_repository(tmp_path, use_git=False)


def test_a_submodule_dirties_its_parent_only_when_changed(inspect, git, repo, new_repo):
    git(repo, "submodule", "add", new_repo("library"), "library")
    git(repo, "commit", "-m", "Add library")
    assert inspect(repo).dirty is False
    (repo / "library/a.txt").write_text("changed")
    assert inspect_repository(repo).unstaged == ("library",)
    git(repo, "submodule", "deinit", "--force", "library")
    assert inspect(repo).dirty is False


def test_a_broken_submodule_is_named(git, repo, new_repo):
    git(repo, "submodule", "add", new_repo("library"), "library")
    shutil.rmtree(repo / ".git/modules")
    with pytest.raises(BrokenRepository, match="its submodule library is broken"):
        inspect_repository(repo)


def test_files_saved_on_windows(inspect, git, repo):
    git(repo, "config", "core.autocrlf", "true")
    git(repo, "remote", "add", "origin", "../elsewhere")
    (repo / "a.txt").unlink()
    git(repo, "checkout", "a.txt")
    os.utime(repo / "a.txt", (1, 1))
    config = repo / ".git/config"
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes().replace(b"\n", b"\r\n").replace(b"[remote", b"[Remote"))
    state = inspect(repo)
    assert (state.dirty, state.remotes) == (False, (Remote(name="origin", url="../elsewhere"),))


def test_without_git_the_result_is_approximate(repo, monkeypatch):
    monkeypatch.setenv("PATH", str(repo))
    if find_executable("git"):
        pytest.skip("git is in a folder that is always searched")
    (repo / "a.txt").write_text("changed")
    state = inspect_repository(repo)
    assert (state.unstaged, state.approximate) == (("a.txt",), True)


def test_a_hooks_environment_does_not_redirect_git(repo, new_repo, monkeypatch):
    other = new_repo("other")
    (repo / "new").touch()
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / "none"))
    state = inspect_repository(repo)
    assert (state.staged, state.untracked) == ((), ("new",))


@pytest.mark.parametrize(
    ("name", "content"),
    [("HEAD", None), ("HEAD", ""), ("HEAD", "junk"), ("index", "junk"), ("config", "[oops"), ("refs/heads/main", "")],
)
def test_a_broken_repository_is_reported_and_the_scan_goes_on(repo, new_repo, use_git, name, content):
    damaged = new_repo("repo/inner") / ".git" / name
    damaged.unlink() if content is None else damaged.write_text(content)
    outer, inner = scan(repo, use_git=use_git)
    assert (outer.error, outer.branch) == (None, "main")
    assert inner.error and (inner.dirty, inner.head) == (None, None)


def test_a_worktree_without_its_repository_and_a_plain_folder(git, repo, tmp_path):
    git(repo, "worktree", "add", "../linked")
    shutil.rmtree(repo / ".git")
    with pytest.raises(BrokenRepository, match="which is gone"):
        inspect_repository(tmp_path / "linked")
    with pytest.raises(BrokenRepository, match="not a Git repository"):
        inspect_repository(repo)


def test_a_stuck_git_times_out(repo):
    (repo / ".git/info").mkdir(exist_ok=True)
    os.mkfifo(repo / ".git/info/exclude")
    with pytest.raises(BrokenRepository, match=r"status took over 0\.5 s"):
        inspect_repository(repo, timeout=0.5)
