"""Works out an undo's steps from a record and the files as they are, or refuses. It changes nothing."""

import os
import stat

from hagicode_changes._entries import Entry, Pair, ancestors, has_content, is_folder, is_still, joined
from hagicode_changes._errors import UndoConflict
from hagicode_changes._objects import digest_of
from hagicode_changes._workspace import Workspace


def plan(workspace: Workspace, pairs: list[Pair], *, is_resumed: bool) -> list[Pair]:
    """Each step goes from what is there to what should be. After an undo that was cut short, `is_resumed`."""
    steps: dict[bytes, Pair] = {}
    conflicts: set[bytes] = set()
    for pair in pairs:
        now = _look(workspace, pair, is_resumed)
        if is_resumed and is_still(pair.before, now):
            continue
        is_half_way = is_resumed and is_folder(pair.before) != is_folder(pair.after) and not has_content(now)
        if is_still(pair.after, now) or is_half_way or (is_folder(now) and is_folder(pair.after) and not pair.before):
            steps[pair.path] = Pair(pair.path, now, pair.before)
        elif pair.is_of_a_file:
            conflicts.add(pair.path)
    conflicts.update(_make_way(workspace, steps))
    if not conflicts:
        conflicts.update(_spare_folders_in_use(workspace, steps))
    if conflicts:
        raise UndoConflict([os.fsdecode(path) for path in sorted(conflicts)])
    return sorted(steps.values(), key=lambda step: step.path)


def _look(workspace: Workspace, pair: Pair, is_resumed: bool) -> Entry | None:
    now = workspace.entry(pair.path)
    sides = (pair.after, pair.before) if is_resumed else (pair.after,)
    if now and any(side and side.digest and (side.mode, side.size) == (now.mode, now.size) for side in sides):
        with workspace.open(pair.path, now, insist=True) as source:
            now.digest = digest_of(source)
    return now


def _make_way(workspace: Workspace, steps: dict[bytes, Pair]) -> list[bytes]:
    """Adds the folders that have gone since. Gives those that became something else, such as a link."""
    blocked = []
    for path in {folder for step in steps.values() if step.after for folder in ancestors(step.path)} - steps.keys():
        if (now := workspace.entry(path)) is None:
            steps[path] = Pair(path, None, Entry(stat.S_IFDIR | 0o700, (0, 0, 0, 0), (-1, -1), b""))
        elif not is_folder(now):
            blocked.append(path)
    return blocked


def _spare_folders_in_use(workspace: Workspace, steps: dict[bytes, Pair]) -> list[bytes]:
    """A new folder stays if it holds anything else. Gives what is in the way where a file must take its place."""
    blocked = []
    for path in sorted(steps, reverse=True):
        if is_folder(steps[path].before) and not is_folder(steps[path].after):
            with workspace.folder(path) as handle:
                inside = [joined(path, os.fsencode(name)) for name in os.listdir(handle)]
            if (others := [each for each in inside if each not in steps]) and steps.pop(path).after:
                blocked += others
    return blocked
