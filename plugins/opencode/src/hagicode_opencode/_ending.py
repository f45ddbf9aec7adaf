"""What the model's last reply says about a turn that OpenCode ended without an error."""

from hagicode import TurnError
from hagicode.plugin import End, StopReason
from hagicode_opencode._state import Turn

# "tool-calls" is the last finish where 1.x ends the turn at a declined question.
_BY_FINISH: dict[str, StopReason] = {
    "stop": "end",
    "tool-calls": "end",
    "length": "token_limit",
    "content-filter": "refusal",
}


def by_last_reply(turn: Turn, step_limit: int | None) -> End:
    if turn.finish == "error":
        return End(TurnError("model", "The model's endpoint ended the reply with an error"))
    reason = _BY_FINISH.get(turn.finish)
    # On the last step OpenCode has the model say what is left undone, and no event tells that from an answer.
    if reason == "end" and step_limit is not None and turn.steps >= step_limit:
        reason = "turn_limit"
    return End(stop_reason=reason)
