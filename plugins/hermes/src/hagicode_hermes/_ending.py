"""How a turn ended, by what Hermes said, what its result lacks, and its log."""

import re

from hagicode.plugin import End, StopReason
from hagicode_acp import Ending
from hagicode_hermes._log import TurnLog, cause_in

_QUEUED = "Queued for the next turn"
_GAVE_UP = re.compile(
    r"\W*No reply: |I apologize, but I encountered (repeated errors|an error while)|\(empty\)\Z"
    r"|I stopped retrying \S+ because it hit the tool-call guardrail|I reached the (iteration limit|maximum iterations)"
)
_COMPLAINT = re.compile(
    rf"\bHTTP \d{{3}}\b|^\W*(Error\b|API call failed|{_QUEUED}|Invalid API response|Request payload too large"
    r"|Billing or credits exhausted|Model generated invalid tool call|Stream repeatedly dropped|max_tokens exceeds"
    r"|Incomplete REASONING_SCRATCHPAD|Codex response remained incomplete)"
)
# The reasons for leaving its loop that leave no answer.
_EXITS: dict[str, StopReason | None] = {
    "max_iterations_reached": "turn_limit",
    "budget_exhausted": "turn_limit",
    "empty_response_exhausted": "empty",
    "ollama_runtime_context_too_small": "context_limit",
    "all_retries_exhausted_no_response": None,
    "error_near_max_iterations": None,
    "guardrail_halt": None,
    "interrupted_by_user": None,
    "interrupted_during_api_call": None,
    "local_processing_error": None,
    "partial_stream_recovery": None,
}


def may_be_failure(text: str) -> bool:
    return bool(_COMPLAINT.search(text) or _GAVE_UP.match(text) or cause_in(text))


def by_the_frames(end: End, ending: Ending) -> End:
    """Hermes 0.19 reports a failed model call as speech. The sign is a result without usage, as a command's is too."""
    is_answer = ending.result.get("usage") or (ending.is_command and not ending.held)
    if (end.error and not ending.is_empty) or end.cancelled or (is_answer and not _GAVE_UP.match(ending.held)):
        return end
    failure = ending.failure(ending.held or "Hermes ended the turn without a successful model call")
    return End(failure, retire=ending.held.startswith(_QUEUED), stop_reason=cause_in(ending.held))


def by_the_log(end: End, ending: Ending, log: TurnLog) -> End:
    """Hermes speaks of a failure only if the model has streamed nothing in the whole turn."""
    if (exit_reason := log.exit_reason.partition("(")[0]) in _EXITS:
        reason = _EXITS[exit_reason]
        words = "Hermes reached its limit of model calls" if reason == "turn_limit" else "Hermes gave the turn up"
        return End(end.error or ending.failure(f"{words}: {log.exit_reason}"), stop_reason=reason)
    if end.error is None:
        return end if exit_reason == "text_response" else End()
    if ending.held or not log.trouble:
        return end
    reason = cause_in(log.trouble)
    return End(stop_reason=reason) if reason else End(ending.failure(log.trouble))
