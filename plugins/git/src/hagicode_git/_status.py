"""The exact status, from `git status --porcelain=v2`."""

import os
from collections.abc import Collection, Sequence

import attrs

from hagicode_git._control import Control
from hagicode_git._git import Git
from hagicode_git._state import Repository

_FIELDS_BEFORE_PATH = {"1": 8, "2": 9, "u": 10, "?": 1}


def with_status(repository: Repository, control: Control, git: Git) -> Repository:
    filters = git.filters(control)
    # Finding renames reads blobs, which a partial clone may lack.
    is_partial = any(control.setting(section, b"promisor") for section in control.remote_sections())
    arguments = ["--porcelain=v2", "--branch", "-z", "--untracked-files=normal", *(["--no-renames"] * is_partial)]
    records = iter(git.run(control.path, "status", *arguments, without_filters=filters))
    headers: dict[str, str] = {}
    staged, unstaged, untracked, conflicts, edited = [], [], [], [], []
    for record in records:
        kind = record[0]
        if kind == "#":
            name, _, headers[name] = record[2:].partition(" ")
            continue
        *fields, path = record.split(" ", _FIELDS_BEFORE_PATH[kind])
        if kind == "?":
            untracked.append(path)
        elif kind == "u":
            conflicts.append(path)
        else:
            in_index, in_tree = fields[1][0], fields[1][1]
            if in_index != ".":
                staged.append(path)
            if in_tree != ".":
                unstaged.append(path)
            if in_tree == "M":
                edited.append(path)
            if kind == "2":
                next(records)  # The name before the rename.
    if control.has_reftable:
        repository = attrs.evolve(
            repository,
            branch=None if headers["branch.head"] == "(detached)" else headers["branch.head"],
            commit=None if headers["branch.oid"] == "(initial)" else headers["branch.oid"],
        )
    ahead, behind = (abs(int(n)) for n in headers["branch.ab"].split()) if "branch.ab" in headers else (None, None)
    return attrs.evolve(
        repository,
        upstream=headers.get("branch.upstream"),
        ahead=ahead,
        behind=behind,
        staged=tuple(staged),
        unstaged=tuple(unstaged),
        untracked=tuple(untracked),
        conflicts=tuple(conflicts),
        approximate=_any_is_filtered(edited, filters, control, git),
    )


def _any_is_filtered(paths: Sequence[str], filters: Collection[str], control: Control, git: Git) -> bool:
    """Such a file was compared unfiltered, so it may only have been touched."""
    if not (paths and filters):
        return False
    listing = os.fsencode("\0".join(paths))
    answers = git.run(control.path, "check-attr", "-z", "--stdin", "filter", input=listing)
    return any(value in filters for value in answers[2::3])
