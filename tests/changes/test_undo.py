"""`undo`, and the store behind it."""

import random
import shutil

import pytest

import hagicode
from hagicode_changes import UndoConflict, UndoUnavailable, undo

MOVES = [
    "echo {n} > {a}",
    "rm -rf {a}",
    "rm -rf {a}; mkdir -p {a}",
    "rm -rf {a}; ln -s {n} {a}",
    "chmod 7{n}0 {a}",
    "mv {a} {b}",
    r"printf '\0{n}' >> {a}",
]


def random_script(chance):
    paths = ["a", "b", "c", "a/a", "a/b", "b/a", "a/a/a"]
    steps = [
        chance.choice(MOVES).format(n=chance.randrange(8), a=chance.choice(paths), b=chance.choice(paths))
        for _ in range(25)
    ]
    return "set +e; exec 2>/dev/null\n" + "\n".join(steps) + "\ntrue"


@pytest.mark.parametrize("seed", range(25))
def test_any_turn_can_be_undone_and_redone(project, seed):
    chance = random.Random(seed)
    project.sh("mkdir -p a/a b; " + random_script(chance))
    before = project.state()
    result = project.turn(random_script(chance))
    after = project.state()
    undone = undo(result)
    assert project.state() == before
    assert [change.path for change in undone.changes] == [change.path for change in result.changes]
    undo(undone)
    assert project.state() == after


def test_other_files_stay_as_they_are_now(project):
    project.sh("echo 1 > a; echo 1 > b")
    result = project.turn("echo 2 > a; mkdir new; echo 2 > new/agents")
    project.sh("echo mine > b; echo mine > new/users")
    undo(result)
    assert project.sh("cat a b new/*") == b"1\nmine\nmine\n"


@pytest.mark.parametrize("since", ["echo 3 > b", "rm b", "chmod +x b", "rm b; ln -s a b"])
def test_a_file_that_changed_since_stops_all_of_it(project, since):
    project.sh("echo 1 > a; echo 1 > b")
    result = project.turn("echo 2 > a; echo 2 > b")
    project.sh(since)
    now = project.state()
    with pytest.raises(UndoConflict, match='"b"') as caught:
        undo(result)
    assert (caught.value.paths, project.state()) == (("b",), now)


def test_it_writes_through_no_link(project, tmp_path):
    project.sh("mkdir folder ../outside; echo 1 > folder/a")
    result = project.turn("rm folder/a")
    project.sh("rmdir folder; ln -s ../outside folder")
    with pytest.raises(UndoConflict):
        undo(result)
    assert list((tmp_path / "outside").iterdir()) == []


def test_the_agent_is_told_once_also_in_a_new_process(project):
    undo(project.turn("echo 1 > a"))
    prompts = []

    class Tap:
        @hagicode.plugin.hookimpl
        def tap_wire(self):
            return lambda direction, data: prompts.append(str(data))

    for expected in (True, False):
        prompts.clear()
        project.turn("echo hello", resume="conversation", plugins=[*project.options["plugins"], Tap()])
        assert ("The user undid" in "".join(prompts)) == expected


def test_without_tracking_there_is_no_undo(project):
    result = project.turn("echo 1 > a", track_changes=False)
    with pytest.raises(UndoUnavailable, match="track_changes"):
        undo(result)


def test_a_file_too_large_to_keep_is_warned_of(project):
    project.sh("truncate -s 129M huge; echo 1 > a")
    result = project.turn("rm huge a")
    assert "cannot be undone" in project.warnings[0] and len(result.changes) == 2
    with pytest.raises(UndoUnavailable, match="huge"):
        undo(result)
    assert project.state() == {}


def test_a_lost_store_is_an_error_and_touches_nothing(project, tmp_path):
    result = project.turn("echo 1 > a")
    shutil.rmtree(tmp_path / "home/.local/state/hagicode/changes")
    with pytest.raises(UndoUnavailable, match="no longer"):
        undo(result)
    assert (project / "a").exists()


def test_old_turns_are_pruned_and_recent_ones_stay_whole(project):
    with hagicode.sync.open_session("shell", **project.options) as session:
        results = [session.run(f"echo {number} > a") for number in range(125)]
    with pytest.raises(UndoUnavailable, match="pruned"):
        undo(results[0])
    for result in results[:-101:-1]:
        undo(result)
    assert (project / "a").read_text() == "24\n"
