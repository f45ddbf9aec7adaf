"""What is decided without the handler: by plugins, and then by `permissions`."""

import os
from pathlib import Path

from hagicode._answers import Allow, Deny
from hagicode._contract.extras import HOST_SERVER
from hagicode._contract.guarded import guarded_name
from hagicode._contract.seams import TurnControl, Verdict
from hagicode._events import Decider, PermissionRequest
from hagicode._session.setup import Setup


def verdicts_on(request: PermissionRequest, setup: Setup, turn: TurnControl) -> list[Verdict]:
    """Raises what a plugin raises."""
    verdicts: list[Verdict] = setup.hook.decide_permission(request=request, options=setup.options, turn=turn)
    if odd := [verdict for verdict in verdicts if verdict != "ask" and not isinstance(verdict, Allow | Deny)]:
        raise TypeError(f'decide_permission must give Allow, Deny, "ask" or None, not {type(odd[0]).__name__}')
    return verdicts


def decide(request: PermissionRequest, setup: Setup, verdicts: list[Verdict]) -> tuple[Allow | Deny, Decider] | None:
    """`None` leaves it to the handler."""
    if denials := [verdict for verdict in verdicts if isinstance(verdict, Deny)]:
        return denials[0], "plugin"
    if "ask" in verdicts:
        return None
    permissions = setup.options.permissions
    by_permissions = Allow(reason=f'permissions="{permissions}"')
    if request.asked_by == "user":
        return (by_permissions, "permissions") if permissions == "allow" else None
    if approvals := [verdict for verdict in verdicts if isinstance(verdict, Allow)]:
        return approvals[0], "plugin"
    if _is_for_a_host_tool(request, setup):
        return Allow(), "host_tool"
    if permissions == "allow" or (permissions == "edits" and _is_a_plain_edit(request, setup)):
        return by_permissions, "permissions"
    return (Allow(), "cli") if request.asked_by == "host" else None


def _is_for_a_host_tool(request: PermissionRequest, setup: Setup) -> bool:
    return request.mcp_server == HOST_SERVER and any(request.mcp_tool in (None, tool.name) for tool in setup.host_tools)


def _is_a_plain_edit(request: PermissionRequest, setup: Setup) -> bool:
    if request.kind != "edit" or not request.paths or any("\0" in path for path in request.paths):
        return False
    if os.name == "nt" and any(":" in path[2:] for path in request.paths):  # `.envrc::$DATA` is `.envrc`.
        return False
    root = setup.options.workdir
    paths = [os.path.join(request.cwd or root, os.path.expanduser(path)) for path in request.paths]
    return all(
        Path(os.path.realpath(path)).is_relative_to(root) and not guarded_name(setup.provider, root, path)
        for path in paths
    )
