"""dcode ends every turn with `end_turn`, so the end waits until its database has been read."""

import functools

import anyio
import attrs

from hagicode import TurnError
from hagicode.plugin import Alarm, End, Frame, Mapped, StopReason, Task, Wire, as_dict, as_str
from hagicode_deepagents._checkpoints import read_finish

# What was read goes through a frame, so that a recording holds it.
_FINISH = "_hagicode/finish"
_FOR_A_REPLAY_SECONDS = 0.8

_REASONS: dict[str, StopReason] = {
    "stop": "end",
    "end_turn": "end",
    "length": "token_limit",
    "max_tokens": "token_limit",
    "content_filter": "refusal",
    "refusal": "refusal",
    "context_exceeded": "context_limit",
}


@attrs.define
class HeldEnding:
    session_id: str
    _end: End | None = None

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if frame.get("method") == _FINISH:
            end, self._end = self._end, None
            return [] if end is None else [_corrected(end, as_str(as_dict(frame.get("params")).get("reason")))]
        self.session_id = as_str(as_dict(frame.get("result")).get("sessionId")) or self.session_id
        match items:
            case [*rest, End(stop_reason="end" | "empty") as end]:
                self._end = end
                return [*rest, Task(functools.partial(self._look_up, end))]
        return items

    async def _look_up(self, end: End, wire: Wire) -> None:
        reason = await anyio.to_thread.run_sync(read_finish, wire.env, self.session_id, abandon_on_cancel=True)
        if self._end is not end:
            return
        if reason is None:  # A replay has no database, and sends the frame itself.
            wire.emit(Alarm(_FINISH, _FOR_A_REPLAY_SECONDS, {"method": _FINISH}))
        else:
            await wire.feed({"method": _FINISH, "params": {"reason": reason}})


def _corrected(end: End, finish: str) -> End:
    reason = _REASONS.get(finish)
    if finish in ("error", "incomplete"):
        return End(TurnError("model", f"The model's reply ended as {finish!r}"))
    if reason not in (None, "end"):
        return End(stop_reason=reason)
    return end if end.error else End(stop_reason=reason)
