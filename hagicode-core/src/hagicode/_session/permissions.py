"""What is decided without the handler: by plugins, and then by `permissions`."""

import os
from pathlib import Path

from hagicode._answers import Allow, Deny
from hagicode._contract.extras import HOST_SERVER
from hagicode._contract.seams import TurnControl
from hagicode._events import PermissionRequest
from hagicode._session.setup import Setup


def decide(request: PermissionRequest, setup: Setup, turn: TurnControl) -> Allow | Deny | None:
    """`None` leaves it to the handler. Raises what a plugin raises."""
    verdicts = setup.hook.decide_permission(request=request, options=setup.options, turn=turn)
    if odd := [verdict for verdict in verdicts if verdict != "ask" and not isinstance(verdict, Allow | Deny)]:
        raise TypeError(f'decide_permission must give Allow, Deny, "ask" or None, not {type(odd[0]).__name__}')
    if denials := [verdict for verdict in verdicts if isinstance(verdict, Deny)]:
        return denials[0]
    if "ask" in verdicts:
        return None
    return next(iter(verdicts), Allow() if _is_allowed_by_policy(request, setup) else None)


def _is_allowed_by_policy(request: PermissionRequest, setup: Setup) -> bool:
    options = setup.options
    if options.permissions == "allow" or (setup.host_tools and request.mcp_server == HOST_SERVER):
        return True
    if options.permissions != "edits" or request.kind != "edit" or not request.paths:
        return False
    # Whoever may edit Git's hooks or the CLI's own settings can run anything.
    guarded = {name.lower() for name in (".git", *setup.provider.settings_paths)}
    root = options.workdir
    linked = [os.path.realpath(path) for name in guarded for path in _with_children(root / name)]
    for path in request.paths:
        if "\0" in path:
            return False
        written = root / os.path.expanduser(path)
        target = Path(os.path.realpath(written))
        parts = {part.lower() for form in (written, target) for part in Path(os.path.relpath(form, root)).parts}
        if not target.is_relative_to(root) or guarded & parts or any(map(target.is_relative_to, linked)):
            return False
    return True


def _with_children(path: Path) -> list[Path]:
    """A checkout may keep its settings elsewhere, behind a link such as `.claude` or `.git/hooks`."""
    try:
        return [path, *path.iterdir()]
    except OSError:
        return [path]
