"""Watches and drives coding agents in their terminal interfaces."""

from hagicode_observe._adapters import parse_hook
from hagicode_observe._adapters.base import Adapter, Launch
from hagicode_observe._errors import HookFileError, WaitFailed, WaitTimeout
from hagicode_observe._hooks import HookEdit, HookStatus, inspect_hooks, install_hooks, remove_hooks
from hagicode_observe._observer import Observer
from hagicode_observe._screen import Screen
from hagicode_observe._states import Change, Reading, State
from hagicode_observe._supervisor import Subscription, Supervisor
from hagicode_observe._terminal import Terminal

__all__ = [
    "Adapter",
    "Change",
    "HookEdit",
    "HookFileError",
    "HookStatus",
    "Launch",
    "Observer",
    "Reading",
    "Screen",
    "State",
    "Subscription",
    "Supervisor",
    "Terminal",
    "WaitFailed",
    "WaitTimeout",
    "inspect_hooks",
    "install_hooks",
    "parse_hook",
    "remove_hooks",
]
