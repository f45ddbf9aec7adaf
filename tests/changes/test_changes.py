"""What `result.changes` holds."""

import shutil
import time

import pytest

import hagicode
from hagicode_changes import undo
from hagicode_confine import probe

EDITS = r"""
sed -i s/two/2/ text; rm gone; mkdir -p new/deep; echo fresh > 'new/deep/naïve "name"'; : > empty; chmod +x tool
printf 'a\r\nB\r\n' > crlf; printf 'end!' > unended; ln -sfn tool link; mv old moved
"""


def test_git_applies_the_diffs(project, tmp_path):
    project.sh(r"printf 'one\ntwo\n' > text; printf 'a\r\nb\r\n' > crlf; printf end > unended; ln -s text link")
    project.sh("for name in gone tool old same; do echo $name > $name; done")
    shutil.copytree(project.folder, copy := tmp_path / "copy", symlinks=True)
    changes = project.turn(EDITS).changes
    names = ["crlf", "empty", "gone", "link", "moved", 'new/deep/naïve "name"', "old", "text", "tool", "unended"]
    assert [change.path for change in changes] == names
    after = project.state()
    project.sh(f"cd ..; rm -r project; mv {copy} project")
    project.sh("git apply --whitespace=nowarn", input="".join(change.diff for change in changes).encode())
    assert project.state() == after


def test_what_is_only_touched_or_put_back_is_no_change(project):
    project.sh("echo a > a; echo b > b")
    assert project.changed_by("touch a; echo x > b; echo b > b; echo c > c; rm c") == []


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    project.sh("echo a > a; touch -d 2020-01-01 a")
    assert project.changed_by("true") == []
    assert project.changed_by("echo b > a; touch -d 2020-01-01 a") == ["a"]


def test_the_users_own_work_is_not_the_turns(project):
    project.sh("echo 1 > a; echo 1 > b")
    project.commit()
    project.turn("true")
    project.sh("echo 2 >> a; echo 2 >> b; echo new > c")
    (change,) = project.turn("echo 3 >> a").changes
    assert (change.path, change.diff.splitlines()[-3:]) == ("a", [" 1", " 2", "+3"])


def test_binary_and_large_files_are_named_without_a_diff(project):
    changes = project.turn(r"printf 'a\0b' > binary; seq 400000 > large; echo a > small").changes
    assert {change.path: change.diff is None for change in changes} == {"binary": True, "large": True, "small": False}


@pytest.mark.parametrize("rules", [b"*.log\nbuild/\n!keep.log\n", b"\xef\xbb\xbf*.log\r\nbuild/\r\n!keep.log\r\n"])
def test_ignored_files_are_left_out_unless_git_tracks_them(project, rules):
    project.sh("echo 1 > tracked.log")
    project.commit()
    (project / ".gitignore").write_bytes(rules)
    script = "mkdir build; for name in a.log keep.log tracked.log build/x; do echo 2 > $name; done"
    assert project.changed_by(script) == ["keep.log", "tracked.log"]


def test_a_turn_cannot_hide_a_change_by_ignoring_it(project):
    project.sh("echo 1 > a")
    assert project.changed_by("echo 2 > a; echo a > .gitignore") == [".gitignore", "a"]


def test_the_repository_is_not_touched_and_nothing_of_it_runs(project, tmp_path):
    project.sh("echo 1 > a; echo '* filter=x diff=x' > .gitattributes")
    project.commit()
    for name in ("filter.x.clean", "filter.x.smudge", "diff.x.textconv", "core.fsmonitor"):
        project.sh(f"git config {name} 'touch {tmp_path}/ran; cat'")
    before = project.state(".git")
    undo(project.turn("echo 2 > a"))
    assert project.state(".git") == before and not (tmp_path / "ran").exists()
    project.sh("git hash-object a")
    assert (tmp_path / "ran").exists()


def test_a_failed_turn_has_its_changes(project):
    result = project.turn("echo 1 > a; kill -9 $PPID")
    assert (result.status, [change.path for change in result.changes]) == ("failed", ["a"])


def test_a_stopped_turn_has_its_changes(project):
    with (
        hagicode.sync.open_session("shell", **project.options) as session,
        session.stream("echo 1 > a; sleep 60") as turn,
    ):
        deadline = time.monotonic() + 30
        while not (project / "a").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
    assert (turn.result.status, [change.path for change in turn.result.changes]) == ("cancelled", ["a"])


def test_they_are_in_the_events_json(project):
    result = project.turn("echo 1 > a")
    undo(hagicode.event_from_json(hagicode.event_to_json(hagicode.TurnEnded(result))).result)
    assert project.state() == {}


@pytest.mark.skipif(probe().problem is not None, reason="This machine cannot confine.")
@pytest.mark.parametrize("ending", ["true", "kill -9 $PPID; sleep 5"])
def test_a_sandboxs_placeholders_are_no_changes(project, ending):
    result = project.turn(f"echo 1 > a; {ending}", confine=True)
    assert [change.path for change in result.changes] == ["a"]
    undo(result)
    assert project.state() == {}
