"""Inspecting changes nothing, runs none of a repository's programs and shows no credentials."""

import os
import traceback

import pytest

from hagicode_git import BrokenRepository, inspect_repository, scan


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def test_nothing_is_written(git, repo, use_git):
    os.utime(repo / "a.txt", (1, 1))
    before = snapshot(repo)
    assert inspect_repository(repo, use_git=use_git).dirty is False
    assert snapshot(repo) == before
    git(repo, "status")
    assert snapshot(repo) != before


@pytest.mark.parametrize("setting", ["core.fsmonitor", "filter.odd.name.clean", "filter.odd.name.process"])
@pytest.mark.parametrize("place", ["repository", "included", "user", "submodule"])
def test_no_configured_program_is_started(git, commit, repo, new_repo, tmp_path, setting, place):
    target, marker = repo, tmp_path / "ran"
    if place == "submodule":
        git(repo, "submodule", "add", new_repo("library"), "library")
        target = repo / "library"
    commit(target, ".gitattributes", "*.txt filter=odd.name\n")
    if place == "included":
        git(repo, "config", "include.path", tmp_path / "extra")
    scope = {"included": ["--file", tmp_path / "extra"], "user": ["--global"]}.get(place, [])
    git(target, "config", *scope, setting, f"touch '{marker}'; false")
    os.utime(target / "a.txt", (1, 1))
    for use_git in (True, False):
        assert {each.error for each in scan(repo, use_git=use_git)} == {None}
    assert not marker.exists()
    git(repo, "status", check=False)
    assert marker.exists()


def test_a_filtered_file_that_looks_changed_makes_the_result_approximate(git, commit, repo):
    git(repo, "config", "filter.upper.clean", "tr a-z A-Z")
    git(repo, "config", "filter.upper.required", "true")
    commit(repo, ".gitattributes", "*.big filter=upper\n")
    (repo / "a.big").write_text("text")
    os.utime(repo / "a.big", (1, 1))
    git(repo, "add", "a.big")
    (repo / "a.txt").write_text("changed")
    state = inspect_repository(repo)
    assert (state.unstaged, state.approximate) == (("a.txt",), False)
    os.utime(repo / "a.big", (2, 2))
    state = inspect_repository(repo)
    assert (state.unstaged, state.approximate) == (("a.big", "a.txt"), True)


def test_a_partial_clone_fetches_nothing(git, repo, tmp_path):
    clone = tmp_path / "clone"
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", repo.as_uri(), clone)
    (clone / "b.txt").write_text("one\ntwo\n")
    git(clone, "add", "b.txt")
    before = snapshot(clone)
    assert inspect_repository(clone).staged == ("a.txt", "b.txt")
    assert snapshot(clone) == before


URLS = {
    "https://me:secret@example.invalid/a.git": "https://***@example.invalid/a.git",
    "HTTPS://secret@example.invalid:8443/a": "HTTPS://***@example.invalid:8443/a",
    "https://me:se@cr/e t@example.invalid/a": "https://***@example.invalid/a",
    "https://me@corp.invalid:se/cret@example.invalid/a": "https://***@example.invalid/a",
    "https://example.invalid/a?private_token=secret": "https://example.invalid/a?***",
    "helper::https://me:secret@example.invalid/a": "helper::https://***@example.invalid/a",
    "ssh://me:secret@example.invalid/a": "ssh://***@example.invalid/a",
    "me:secret@example.invalid:a.git": "***@example.invalid:a.git",
    "ssh://git@example.invalid:22/a": None,
    "git@example.invalid:team/a.git": None,
    "https://example.invalid:8443/@team/a": None,
    "/srv/a@b.git": None,
}


def test_credentials_are_masked(git, repo):
    for number, url in enumerate(URLS):
        git(repo, "config", f"remote.r{number}.url", url)
        git(repo, "config", f"remote.r{number}.pushurl", url)
    expected = [(shown or url, shown or url) for url, shown in URLS.items()]
    assert [(remote.url, remote.push_url) for remote in inspect_repository(repo).remotes] == expected


def test_an_error_quotes_no_credentials(repo):
    url = "https://me:hunter2@example.invalid/a"
    (repo / ".git/config").write_text(f'[remote "origin"]\n{url}\n')
    with pytest.raises(BrokenRepository) as caught:
        inspect_repository(repo)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
