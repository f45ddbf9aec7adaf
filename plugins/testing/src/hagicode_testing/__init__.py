"""Runs agent CLIs without an account: a scripted model, a throwaway home, and recordings. See docs/testing.md."""

from hagicode_testing._agent import Agent
from hagicode_testing._fake import FakeAgent
from hagicode_testing._model import ModelRequest, ScriptedModel
from hagicode_testing._recorder import Recorder
from hagicode_testing._replay import Replay
from hagicode_testing._sandbox import Sandbox
from hagicode_testing._script import Call, Code, Fail, Message, Recall, Say, Step

__all__ = [
    "Agent",
    "Call",
    "Code",
    "Fail",
    "FakeAgent",
    "Message",
    "ModelRequest",
    "Recall",
    "Recorder",
    "Replay",
    "Sandbox",
    "Say",
    "ScriptedModel",
    "Step",
]
