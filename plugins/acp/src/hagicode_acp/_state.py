"""What is remembered about one process."""

from typing import Any

import attrs
from attrs import field

from hagicode.plugin import Frame, JsonRpc
from hagicode_acp._options import AcpOptions
from hagicode_acp._quirks import Quirks

NOBODY = -1.5  # Equals no session id, not even a missing one.


@attrs.define
class Call:
    id: str
    parent_id: str | None
    title: str = ""
    fields: Frame = field(factory=dict)
    announced: bool = False
    asked: bool = False
    unapproved: bool = False
    shown: str = ""


@attrs.define
class Turn:
    is_command: bool = False
    cancelling: bool = False
    has_output: bool = False
    has_media: bool = False
    spoke_last: bool = False
    is_mid_message: bool = False
    declined_last: bool = False
    held: str = ""
    denials: list[str] = field(factory=list)
    calls: dict[str, Call] = field(factory=dict)
    finished: set[str] = field(factory=set)
    message_ids: set[str] = field(factory=set)


@attrs.define
class OpenRequest:
    """`params` are the agent's. `labels` are set if a permission request was put to the caller as a question."""

    rpc_id: Any
    params: Frame
    is_form: bool = False
    call_id: str | None = None
    labels: list[str] | None = None


@attrs.define
class State:
    options: AcpOptions
    quirks: Quirks[Any]
    rpc: JsonRpc = field(factory=JsonRpc)
    session_id: str = ""
    # The session's id while its chunks of speech need no second look.
    speaking: object = NOBODY
    message_id: str | None = None
    replayed: bool = False
    history: list[Frame] | None = None  # What a load replays, where a catalog wants it.
    turn: Turn | None = None
    earlier_message_ids: set[str] = field(factory=set)
    requests: dict[str, OpenRequest] = field(factory=dict)
    config_options: list[Frame] = field(factory=list)
    tokens_so_far: dict[str, int] = field(factory=dict)
    cost_so_far: float | None = None
