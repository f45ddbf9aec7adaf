import os

import pytest

from hagicode import InvalidOption
from hagicode_git import find_repositories, scan


@pytest.fixture
def find(tmp_path):
    def find(*names, **options):
        for name in names:
            (tmp_path / name / ".git").mkdir(parents=True)
        return [path.relative_to(tmp_path).as_posix() for path in find_repositories(tmp_path, **options)]

    return find


def test_every_kind_is_found(git, repo, new_repo, tmp_path, use_git):
    git(repo, "submodule", "add", new_repo("library"), "vendor/library")
    git(repo, "worktree", "add", "../linked", "-b", "side")
    git(tmp_path, "clone", "--bare", repo, "mirror.git")
    new_repo("repo/nested")
    new_repo("separate", "--separate-git-dir", tmp_path / "library/.git/elsewhere")
    found = [
        (each.path.relative_to(tmp_path).as_posix(), each.kind, each.branch) for each in scan(tmp_path, use_git=use_git)
    ]
    assert found == [
        ("library", "repository", "main"),
        ("linked", "worktree", "side"),
        ("mirror.git", "bare", "main"),
        ("repo", "repository", "main"),
        ("repo/nested", "repository", "main"),
        ("repo/vendor/library", "submodule", "main"),
        ("separate", "repository", "main"),
    ]


def test_depth(find):
    assert find(".", "1", "1/2/3/4/5", "1/2/3/4/5/6") == [".", "1", "1/2/3/4/5"]
    assert find(depth=0) == ["."]
    assert len(find(depth=6)) == 4


def test_skip_list(find):
    assert find("app", "app/node_modules/x", "old-1") == ["app", "old-1"]
    assert find(skip=["old-*"]) == ["app", "app/node_modules/x"]


def test_links_are_followed_on_request_and_loops_end(find, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / ".git").mkdir()
    for name, target in {"alias": "z/real", "self": "self", "up": ".", "gone": "nowhere", "out": outside}.items():
        (tmp_path / name).symlink_to(target)
    assert find("z/real") == ["z/real"]
    assert find(follow_links=True, depth=1000) == ["out", "z/real"]


def test_an_unreadable_folder_is_reported_and_passed(find, tmp_path):
    find("locked/x", "open")
    (tmp_path / "locked").chmod(0)
    errors, user = [], os.geteuid()
    # Root may read anything, and another user can reach pytest's private folder only through a descriptor.
    tmp_path.chmod(0o755)
    descriptor = os.open(tmp_path, os.O_RDONLY)
    os.seteuid(user or 65534)
    try:
        found = find_repositories(tmp_path if user else f"/proc/self/fd/{descriptor}", on_unreadable=errors.append)
    finally:
        os.seteuid(user)
        os.close(descriptor)
        (tmp_path / "locked").chmod(0o700)
    assert [path.name for path in found] == ["open"]
    assert [(type(error), os.path.basename(error.filename)) for error in errors] == [(PermissionError, "locked")]


@pytest.mark.parametrize("options", [{"root": "missing"}, {"depth": -1}, {"skip": "dist"}, {"timeout": 0}])
def test_bad_arguments_fail_at_the_call(tmp_path, options):
    with pytest.raises(InvalidOption, match=next(iter(options)).replace("root", "not a folder")):
        scan(**{"root": tmp_path, **options})
