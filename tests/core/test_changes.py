"""However a CLI describes an edit, its diff is one that Git applies."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hagicode
from hagicode import FileChange
from hagicode.plugin import change_by_patching, change_by_replacing, change_by_writing

TEXTS = st.lists(st.sampled_from(["a\n", "a\n", "a\n", "b\n", "\n", "-- c\r\n", "é\f", "@@ d"]), max_size=25).map(
    "".join
)


def applied(folder, change):
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=change.diff.encode(), cwd=folder, check=True)
    return (folder / change.path).read_bytes().decode()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(before=TEXTS, after=TEXTS)
def test_git_makes_the_new_text_of_the_old(tmp_path_factory, before, after):
    folder = tmp_path_factory.mktemp("edit")
    (folder / "f").write_bytes(before.encode())
    assert before == after or applied(folder, change_by_writing(folder, "f", after)) == after


def test_a_replacement_is_shown_in_its_place(tmp_path):
    (file := tmp_path / "f.py").write_text(text := "".join(f"line {number}\n" for number in range(20000)), newline="")
    change = change_by_replacing(tmp_path, str(file), [("ne 500\n", "ne five hundred\n")])
    assert change.diff.startswith("--- a/f.py\n+++ b/f.py\n@@ -498,7 +498,7 @@\n line 497\n")
    assert applied(tmp_path, change) == text.replace("ne 500\n", "ne five hundred\n")
    everywhere = change_by_replacing(tmp_path, "f.py", [("line", "row")], everywhere=True)
    assert "line" not in applied(tmp_path, everywhere)


def test_new_removed_and_already_changed_files(tmp_path):
    new = FileChange("f", "--- /dev/null\n+++ b/f\n@@ -0,0 +1,1 @@\n+x\n")
    assert change_by_writing(tmp_path, "f", "x\n") == new
    assert applied(tmp_path, new) == "x\n" and change_by_writing(tmp_path, "f", "x\n") == new
    assert change_by_replacing(tmp_path, "f", [("old", "x")]).diff.endswith("@@\n-old\n+x\n")
    assert change_by_writing(tmp_path, "f", None).diff == "--- a/f\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-x\n"
    assert change_by_writing(tmp_path, "f", "x" * 2**21) == FileChange("f", None)


def test_a_clis_own_diff_gets_the_same_header(tmp_path):
    own = "Index: /x/f\n====\n--- /x/f\n+++ /x/f\n@@ -1 +1 @@\n-a\n+b"
    assert change_by_patching(tmp_path, "f", own).diff == "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
    assert change_by_patching(tmp_path, "f", "Binary files differ").diff is None


@pytest.mark.parametrize("path", ["../keys", "link"])
def test_a_file_outside_the_folder_is_never_read(tmp_path, path):
    (tmp_path / "keys").write_text("secret\n")
    (folder := tmp_path / "project").mkdir()
    (folder / "link").symlink_to("../keys")
    assert "secret" not in change_by_writing(folder, path, "x\n").diff


def test_the_shape_survives_json_and_leaves_equality_alone():
    shape = {"command": "ls", "cwd": "/a", "url": "u", "paths": ("f",), "changes": (FileChange("f", "d"),)}
    back = hagicode.event_from_json(hagicode.event_to_json(hagicode.ToolCall("1", "t", **shape)))
    assert {name: getattr(back, name) for name in shape} == shape and back == hagicode.ToolCall("1", "t")
