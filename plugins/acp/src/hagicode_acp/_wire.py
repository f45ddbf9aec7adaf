"""What both sides of the protocol share."""

from collections.abc import Mapping

from hagicode.plugin import Frame, StopReason, as_dict

ACP_VERSION = 1
STOP_REASONS: Mapping[StopReason, str] = {
    "end": "end_turn",
    "token_limit": "max_tokens",
    "context_limit": "max_tokens",
    "refusal": "refusal",
    "blocked": "refusal",
    "turn_limit": "max_turn_requests",
    "budget": "max_turn_requests",
}


def our_meta(holder: Frame) -> Frame:
    """What `hagicode acp` adds where the protocol has no words."""
    return as_dict(as_dict(holder.get("_meta")).get("hagicode"))
