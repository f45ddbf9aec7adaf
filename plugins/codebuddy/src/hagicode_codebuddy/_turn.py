"""What CodeBuddy's own fields say about the turn under way."""

import attrs
from attrs import field

from hagicode import Notice, PermissionRequest, TextDelta, ToolCall
from hagicode.plugin import End, Frame, Mapped, as_dict, as_str
from hagicode_codebuddy._messages import OpenMessages


@attrs.define
class TurnWatch:
    """`block` is a hook's reason to refuse the prompt. `trouble` is the reason for a retry that is still under way."""

    block: str = ""
    trouble: str = ""
    has_output: bool = False
    last_call_gave_a_reply: bool = False
    cannot_compact: bool = False
    a_subagent_asked: bool = False
    _messages: OpenMessages = field(factory=OpenMessages)
    _is_retrying: bool = False

    def mapped(self, update: Frame, items: list[Mapped]) -> list[Mapped]:
        meta = as_dict(update.get("_meta"))
        if phase := as_dict(meta.get("codebuddy.ai/agentPhase")):
            return [*items, *self._enter(phase)]
        self.cannot_compact |= "codebuddy.ai/compact-limit-reached" in meta
        if as_dict(meta.get("codebuddy.ai/progress")).get("type") == "compacting":
            self.last_call_gave_a_reply = False
            return [*items, Notice("compaction", "CodeBuddy compacts the conversation.")]
        if update.get("sessionUpdate") in ("agent_message_chunk", "agent_thought_chunk"):
            hook = as_dict(meta.get("codebuddy.ai/hook"))
            if items and (hook.get("event"), hook.get("status")) == ("UserPromptSubmit", "blocked"):
                self.block = as_str(as_dict(update.get("content")).get("text"))
            elif meta.get("codebuddy.ai/isCompactInternal") or _is_unprompted(meta):
                return [item for item in items if isinstance(item, Notice)]
        return [*self._follow(items, as_str(update.get("messageId"))), *items]

    def _enter(self, phase: Frame) -> list[Mapped]:
        match phase.get("phase"):
            case "retrying" if not self._is_retrying:  # It is said twice for each retry.
                self._is_retrying = True
                self.trouble = as_str(as_dict(phase.get("retry")).get("reason")) or "unknown"
                self._messages.note_retry()
                return [Notice("retry", f"CodeBuddy calls the model again ({self.trouble}).")]
            case "model_requesting":
                self._is_retrying = self.last_call_gave_a_reply = False
            case "model_done":
                self.trouble, self.last_call_gave_a_reply = "", self._messages.is_streaming(None)
                self._messages.note_whole_reply()
        return []

    def _follow(self, items: list[Mapped], message_id: str) -> list[Mapped]:
        """Gives what must come before `items`."""
        before: list[Mapped] = []
        for item in items:
            if isinstance(item, TextDelta):
                self.has_output = True
                before += self._messages.add(item, message_id)
            elif isinstance(item, ToolCall):
                self.has_output = True
                before += self._messages.close(item.parent_id)
            elif isinstance(item, PermissionRequest):
                self.a_subagent_asked |= item.parent_id is not None
            elif isinstance(item, End):
                before += self._messages.close(None)
        return before


def _is_unprompted(meta: Frame) -> bool:
    """When background work ends, CodeBuddy prompts the model itself. That reply names no message of ours."""
    return "codebuddy.ai/conversationRequestId" in meta and "codebuddy.ai/messageRequestId" not in meta
