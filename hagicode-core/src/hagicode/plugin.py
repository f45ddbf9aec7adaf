"""For plugin authors: the hooks, and the values that they take and give. docs/plugins.md is the guide."""

from hagicode._answers import Answer
from hagicode._contract.access import Dialect, Footprint, Pointing, Route, Routing
from hagicode._contract.catalog import Catalog
from hagicode._contract.changes import change_by_patching, change_by_replacing, change_by_writing
from hagicode._contract.driver import Driver, Failure, ProcessExited, Relaunch
from hagicode._contract.extras import HOST_SERVER, HostTool, Launch, OutputType, Tap
from hagicode._contract.file_catalog import FileCatalog
from hagicode._contract.guarded import guarded_name, guarded_names
from hagicode._contract.hooks import hookimpl
from hagicode._contract.mcp_names import mcp_origin
from hagicode._contract.provider import Action, Capability, Command, Install, Offline, Provider, ToolUse
from hagicode._contract.seams import PluginOption, Preparer, RunningTurn, TurnControl, Verdict
from hagicode._contract.signals import Alarm, End, KeepAnswer, NextMessage, Preview, RestartMessage, Send, Withdraw
from hagicode._contract.wire import Mapped, Task, Wire
from hagicode._entry_points import find_entry_points
from hagicode._events import Request, ToolKind
from hagicode._option_fields import option, refuse_flags
from hagicode._process.launcher import Launcher, Spawn
from hagicode._prompt import Image, Prompt, load_image
from hagicode._registry import load_provider, plugin_options
from hagicode._results import ErrorKind, StopReason
from hagicode._secrets import masked, secrets_in
from hagicode._tasks import call_handler
from hagicode._wire.decoding import parse_frame
from hagicode._wire.jsonrpc import CallFailed, JsonRpc, Reply
from hagicode._wire.values import (
    Frame,
    as_dict,
    as_dicts,
    as_float,
    as_int,
    as_list,
    as_str,
    choices_of,
    kind_of_status,
    plan_step,
    text_of,
)

__all__ = [
    "HOST_SERVER",
    "Action",
    "Alarm",
    "Answer",
    "CallFailed",
    "Capability",
    "Catalog",
    "Command",
    "Dialect",
    "Driver",
    "End",
    "ErrorKind",
    "Failure",
    "FileCatalog",
    "Footprint",
    "Frame",
    "HostTool",
    "Image",
    "Install",
    "JsonRpc",
    "KeepAnswer",
    "Launch",
    "Launcher",
    "Mapped",
    "NextMessage",
    "Offline",
    "OutputType",
    "PluginOption",
    "Pointing",
    "Preparer",
    "Preview",
    "ProcessExited",
    "Prompt",
    "Provider",
    "Relaunch",
    "Reply",
    "Request",
    "RestartMessage",
    "Route",
    "Routing",
    "RunningTurn",
    "Send",
    "Spawn",
    "StopReason",
    "Tap",
    "Task",
    "ToolKind",
    "ToolUse",
    "TurnControl",
    "Verdict",
    "Wire",
    "Withdraw",
    "as_dict",
    "as_dicts",
    "as_float",
    "as_int",
    "as_list",
    "as_str",
    "call_handler",
    "change_by_patching",
    "change_by_replacing",
    "change_by_writing",
    "choices_of",
    "find_entry_points",
    "guarded_name",
    "guarded_names",
    "hookimpl",
    "kind_of_status",
    "load_image",
    "load_provider",
    "masked",
    "mcp_origin",
    "option",
    "parse_frame",
    "plan_step",
    "plugin_options",
    "refuse_flags",
    "secrets_in",
    "text_of",
]
