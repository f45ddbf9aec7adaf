"""Who decides a permission request. Our rules make OpenCode ask about everything, so the user's are applied here."""

import os
from collections.abc import Sequence
from typing import Literal

import attrs

from hagicode import Allow, Deny, PermissionRequest, ToolCall
from hagicode.plugin import Answer, Frame, ToolKind, as_dict, as_str, mcp_origin
from hagicode_opencode._folders import is_false_alarm, is_inside
from hagicode_opencode._intents import KINDS
from hagicode_opencode._rules import OUTSIDE, READING, ROUTINE_1, ROUTINE_2, Rule, ruling
from hagicode_opencode._state import Asked, Call, State

_DENIED = Deny("The user's OpenCode rules deny this agent that call.")
_NO_CALL = ToolCall("", "")


@attrs.frozen
class Ask:
    """A request of either line. `resources` are what rules match, and `paths` are the files that it names."""

    id: str
    session: str
    action: str
    resources: Sequence[str]
    call_id: str
    paths: Sequence[str]
    metadata: Frame
    attached: Sequence[str] = ()
    """The files that 1.x reads into a subagent's prompt, as a rule would name them."""


def judged(ask: Ask, state: State) -> PermissionRequest | Allow | Deny:
    """A request for the caller, or the answer that OpenCode would have given itself."""
    call, own = state.calls.get(ask.call_id), state.rules_of(ask.session)
    rules = [ruling(own, ask.action, resource) for resource in ask.resources]
    rules += [ruling(own, "read", name) for name in ask.attached]
    effects = {rule.effect for rule in rules}
    if "deny" in effects:
        return _DENIED
    if ask.action == OUTSIDE and _needs_no_leave(ask, rules, call, state):
        return Allow()
    if call and call.name == ask.action == "shell" and "shell" in call.allowed and "ask" not in effects:
        return Allow()  # guard.js has asked about the whole line.
    request = _request(ask, call, state)
    asked_by: Literal["cli", "user", "host"] = "cli"
    if "ask" in effects:
        asked_by = "user"
    elif _is_routine(ask, request, call, state):
        asked_by = "host"
    if asked_by == "host" and not state.options.ask_always:
        return Allow()
    state.asked[ask.id] = Asked(ask.session, call=call, action=ask.action)
    return attrs.evolve(request, asked_by=asked_by)


def marked(frame: Frame, asked: Asked, answer: Answer) -> Frame:
    """`frame` carries the answer. A refusal is marked with its session, whose other requests it would take along."""
    if asked.call is None or isinstance(answer, Allow):
        return frame
    asked.call.is_refused = True
    return {**frame, "sweeps": asked.session}


def _needs_no_leave(ask: Ask, rules: Sequence[Rule], call: Call | None, state: State) -> bool:
    """To enter a folder runs nothing. The call itself has a request of its own."""
    if is_false_alarm(state, [path.removesuffix("*") for path in ask.paths]):
        return True
    if not rules or any(rule.effect == "ask" for rule in rules):
        return False
    if all(rule.action == OUTSIDE and rule.effect == "allow" for rule in rules):
        return True
    intent = (call and call.intent) or _NO_CALL
    if intent.name in READING and call and call.allowed:  # For a search, 1.x asks about the folder second.
        return True
    return state.options.ask_always and bool(intent.command or intent.paths)


def _is_routine(ask: Ask, request: PermissionRequest, call: Call | None, state: State) -> bool:
    if (request.kind == "read" and request.url is None) or ask.action in READING:
        is_let_out = call is not None and OUTSIDE in call.allowed
        return is_let_out or (bool(request.paths) and all(_is_open(path, ask, state) for path in request.paths))
    if ask.action == "execute":  # Whatever a script calls has a request of its own.
        return "schedule" not in ask.metadata
    return ask.action in (*ROUTINE_1, *ROUTINE_2) and request.kind == "other"


def _is_open(path: str, ask: Ask, state: State) -> bool:
    """Inside `cwd`, or in a folder that the agent's rules name, such as that of OpenCode's long tool outputs."""
    if is_inside(path, state.options.workdir):
        return True
    if not os.path.isabs(path) or "\0" in path:
        return False
    rule = ruling(state.rules_of(ask.session), OUTSIDE, os.path.join(os.path.realpath(path), "*"))
    return (rule.action, rule.effect) == (OUTSIDE, "allow") and bool(rule.resource.strip("*/"))


def _request(ask: Ask, call: Call | None, state: State) -> PermissionRequest:
    action, metadata = ask.action, ask.metadata
    # In 2.x's code mode the call is a script, and the request is for one tool that the script uses.
    intent = call.intent if call and call.intent and call.name != "execute" else _NO_CALL
    input = as_dict(metadata.get("input")) or metadata if intent is _NO_CALL else intent.input
    kind, paths = _kind(ask, state), tuple(dict.fromkeys(ask.paths))
    if action in READING and not paths:
        paths = intent.paths
    spelt = {os.path.normpath(path): path for path in paths}
    changes = [(spelt.get(os.path.normpath(change.path)), change) for change in intent.changes]
    server, tool = _mcp_origin(ask, state)
    return PermissionRequest(
        ask.id,
        ask.call_id or None,
        intent.name if intent.name and action == "edit" else action,
        kind,
        input,
        paths,
        command=intent.command or (as_str(metadata.get("command") or metadata.get("run")) or None),
        cwd=intent.cwd,
        url=next(iter(ask.resources), None) if action == "webfetch" else None,
        uses_network=action in ("webfetch", "websearch", "experimental_image_generate"),
        changes=tuple(attrs.evolve(change, path=path) for path, change in changes if path and action == "edit"),
        mcp_server=server,
        mcp_tool=tool,
        parent_id=state.children.get(ask.session),
    )


def _kind(ask: Ask, state: State) -> ToolKind:
    if ask.action != "task":
        return KINDS.get(ask.action, "other")
    if any(name in state.unasking_agents for name in ask.resources):
        return "execute"
    return "read" if ask.paths else "other"


def _mcp_origin(ask: Ask, state: State) -> tuple[str | None, str | None]:
    if ask.action in (OUTSIDE, "doom_loop") or ask.action in KINDS:
        return None, None
    return mcp_origin(ask.action, state.options, "{server}_", servers=state.mcp_servers)
