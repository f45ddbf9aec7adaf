"""Calls that the CLI would run unasked, though they change something or reach past the conversation."""

import os
from pathlib import Path

from hagicode.plugin import Frame, as_dict, as_str
from hagicode_claude_code._state import State
from hagicode_claude_code._tools import kind_of

_TOOLS = ("EnterWorktree", "ExitWorktree", "CronCreate", "CronDelete", "ScheduleWakeup")
# These are offered only with a login.
_ONLINE_TOOLS = ("RemoteTrigger", "PushNotification")


def is_gated(seen: Frame, state: State) -> bool:
    """`seen` is what the CLI tells a PreToolUse hook."""
    tool, input = as_str(seen.get("tool_name")), as_dict(seen.get("tool_input"))
    if tool in state.options.approved_tools or not state.options.must_ask:
        return False
    if _has_a_looser_mode(seen, state):
        return True
    if tool == "Agent":
        return bool(input.get("isolation"))
    if tool == "SendMessage":  # It reaches the user's other sessions too.
        return as_str(input.get("to")) not in state.agent_names
    return tool in (*_TOOLS, *_ONLINE_TOOLS) or (kind_of(tool) == "edit" and _is_a_memory(seen))


def _has_a_looser_mode(seen: Frame, state: State) -> bool:
    """A subagent's definition may name a mode that does not ask."""
    mode = seen.get("permission_mode")
    if not seen.get("agent_id") or mode in (state.mode, "default", "plan", "dontAsk", None):
        return False
    return mode != "acceptEdits" or kind_of(as_str(seen.get("tool_name"))) in ("edit", "execute")


def _is_a_memory(seen: Frame) -> bool:
    """The agent's notes lie beside the conversations, and every later one reads them."""
    conversations = Path(as_str(seen.get("transcript_path"))).parent.parent
    path = os.path.normpath(os.path.expanduser(as_str(as_dict(seen.get("tool_input")).get("file_path"))))
    return conversations.is_absolute() and Path(path).is_relative_to(conversations)
