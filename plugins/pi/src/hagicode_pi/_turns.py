"""When a turn on Pi is over, and why."""

from hagicode.plugin import Alarm, Frame, Mapped, Send, StopReason, as_dict, as_int, as_str, text_of
from hagicode_pi._bridge import BridgeState
from hagicode_pi._options import PiOptions

_RETRY_OVERDUE = "hagicode_retry_overdue"
_RETRY_SECONDS = 1  # Older Pi waits a tenth of that.


class PiTurns(BridgeState):
    def __init__(self, options: PiOptions) -> None:
        super().__init__(options)
        self.is_command = False  # The prompt of the turn that is running.
        self._sends_settled = False
        self._will_continue = False
        self._probe_id: str | None = None

    # Before 0.80.4 there is no agent_settled, and a command may or may not start a run. Then get_state decides.

    def begin(self, prompt_id: str) -> None:
        super().begin(prompt_id)
        self._probe_id, self._will_continue = None, False

    def _probe(self) -> list[Mapped]:
        if self.prompt_id is None or self.is_stopping:
            return self.settle()
        command = self.command("get_state")
        self._probe_id = command["id"]
        return [Send(command)]

    def accepted(self, id: str, command: str, data: Frame) -> list[Mapped]:
        if id == self.prompt_id:
            self._sends_settled = self._sends_settled or "disposition" in data
            return [] if data.get("disposition") in ("started", "queued") else self._probe()
        if id == self._probe_id and not (data.get("isStreaming") or data.get("isCompacting") or self._will_continue):
            return [] if self._sends_settled and self.is_busy else self.settle()
        return []

    def on_agent_start(self, frame: Frame) -> list[Mapped]:
        self._will_continue, self._probe_id = False, None
        return [Alarm("retry", None), *super().on_agent_start(frame)]

    def on_agent_end(self, frame: Frame) -> list[Mapped]:
        return [] if self._sends_settled else self._probe()

    def on_agent_settled(self, frame: Frame) -> list[Mapped]:
        self._sends_settled = True
        if frame.get("aborted") is True:
            self.was_aborted, self.failure = True, None
        return self.settle() if self.has_begun else []

    def on_auto_retry_start(self, frame: Frame) -> list[Mapped]:
        self._will_continue = True
        return super().on_auto_retry_start(frame)

    def on_summarization_retry_scheduled(self, frame: Frame) -> list[Mapped]:
        return super().on_auto_retry_start(frame)

    def on_auto_retry_end(self, frame: Frame) -> list[Mapped]:
        was_waiting, self._will_continue = self._will_continue, False
        return self._probe() if was_waiting and not self._sends_settled else []

    def on_compaction_end(self, frame: Frame) -> list[Mapped]:
        items = super().on_compaction_end(frame)
        if self._sends_settled or not self.has_begun:
            return items
        self._will_continue = frame.get("willRetry") is True
        overdue = Alarm("retry", _RETRY_SECONDS if self._will_continue else None, {"type": _RETRY_OVERDUE})
        return [*items, overdue, *self._probe()]

    def on_hagicode_retry_overdue(self, frame: Frame) -> list[Mapped]:
        """Our own alarm. 0.73.1 announces a retry even after a whole reply, and then drops it without a frame."""
        return self.on_auto_retry_end(frame)

    def on_queue_update(self, frame: Frame) -> list[Mapped]:
        self.queue = frame
        self.has_queued = bool(frame.get("steering") or frame.get("followUp"))
        return []

    # The stop reason.

    def end(self, *, retire: bool = False) -> list[Mapped]:
        is_dropped = not (self.has_begun or self.is_command or self.failure)
        if is_dropped and self.replies.stop_reason == "end":
            self.replies.stop_reason = "blocked"
        return super().end(retire=retire)

    def stop_reason_of(self, reply: Frame) -> StopReason | None:
        """0.73.1 says "stop" for any stream that just ends. On most APIs, only a whole one brings its usage."""
        reason = super().stop_reason_of(reply)
        if self._sends_settled or reason != "end" or not text_of(reply.get("content")).strip():
            return reason
        has_usage = as_int(as_dict(reply.get("usage")).get("output"))
        return reason if has_usage and not as_str(reply.get("api")).startswith("google") else None
