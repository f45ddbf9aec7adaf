"""One turn as a workflow, with its open requests."""

import itertools
import json
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from hagicode import PermissionRequest, QuestionRequest, event_from_json
from hagicode_temporal._messages import ACTIVITY, WORKFLOW, TurnOutcome, TurnRequest, activity_queue

# Only a backstop: the turn and the check have limits of their own, and heartbeats find a dead worker.
_LONGEST_ATTEMPT = timedelta(days=7)

_MAX_LISTED_BYTES = 1_500_000  # A query's result is one payload, of at most 2 MB.

OPEN = "hagicode.open"
COLLECT = "hagicode.collect"
WITHDRAW = "hagicode.withdraw"


async def execute_turn(request: TurnRequest) -> TurnOutcome:
    """Runs the activity from any workflow. When cancelled, it waits until the agent has stopped."""
    if request.attempts < 1 or not request.heartbeat_timeout > 0:
        raise ApplicationError("`attempts` and `heartbeat_timeout` must be positive.", non_retryable=True)
    outcome: TurnOutcome = await workflow.execute_activity(
        ACTIVITY,
        request,
        result_type=TurnOutcome,
        task_queue=activity_queue(request.queue, request.provider),
        start_to_close_timeout=_LONGEST_ATTEMPT,
        heartbeat_timeout=timedelta(seconds=request.heartbeat_timeout),
        retry_policy=RetryPolicy(maximum_attempts=request.attempts),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return outcome


def _misfit(request: PermissionRequest | QuestionRequest, answer: object) -> str | None:
    if isinstance(request, PermissionRequest):
        return None if isinstance(answer, bool) else "A permission request takes true or false."
    if answer is None:
        return None
    asked = {question.text: question for question in request.questions}
    if not isinstance(answer, dict) or not answer.keys() <= asked.keys():
        return f"A question takes null, or an object whose keys are among {list(asked)}."
    for text, given in answer.items():
        values = given if isinstance(given, list) else [given]
        if not all(isinstance(value, str) for value in values) or (len(values) > 1 and not asked[text].multi_select):
            return (
                f"The question {text!r} takes {'text or a list of texts' if asked[text].multi_select else 'one text'}."
            )
    return None


# Not sandboxed: the sandbox would import hagicode anew for every run, and this class touches nothing outside itself.
@workflow.defn(name=WORKFLOW, sandboxed=False)
class TurnWorkflow:
    """Runs one `TurnRequest`. Read `requests` to see what the agent waits for, and call `answer`."""

    def __init__(self) -> None:
        self._open: dict[str, str] = {}
        self._closed: dict[str, Any] = {}  # The answers, in the order of closing. `None` stands for none.
        self._attempt = 1
        self._is_over = False

    @workflow.run
    async def run(self, request: TurnRequest) -> TurnOutcome:
        try:
            return await execute_turn(request)
        finally:
            self._is_over = True
            self._open.clear()
            await workflow.wait_condition(workflow.all_handlers_finished)

    @workflow.query
    def requests(self) -> list[str]:
        """The open permission requests and questions, oldest first, each for `hagicode.event_from_json`."""
        events = self._open.values()
        sizes = itertools.accumulate(len(json.dumps(event)) for event in events)
        return [event for event, size in zip(events, sizes, strict=True) if size <= _MAX_LISTED_BYTES]

    @workflow.update
    def answer(self, request_id: str, answer: Any) -> bool:
        """Takes a bool, or `{question text: answer}` or `None`. A late or second answer gives `False`."""
        if self._open.pop(request_id, None) is None:
            return False
        self._closed[request_id] = answer
        return True

    @answer.validator
    def _check_answer(self, request_id: str, answer: Any) -> None:
        request = event_from_json(self._open[request_id]) if request_id in self._open else None
        if isinstance(request, PermissionRequest | QuestionRequest) and (problem := _misfit(request, answer)):
            raise ApplicationError(problem)

    # Temporal allows a workflow ten updates in flight, and `answer` needs one. So a request comes as a signal, and
    # the activity waits for all its answers in one update.

    @workflow.signal(name=OPEN)
    def _add(self, attempt: int, request_id: str, event: str) -> None:
        if self._is_current(attempt) and request_id not in self._closed:
            self._open[request_id] = event

    @workflow.update(name=COLLECT)
    async def _collect(self, attempt: int, seen: int) -> list[tuple[str, Any]] | None:
        """Gives the ids and answers after the first `seen`, once there are any; `None` if the attempt is over."""
        await workflow.wait_condition(lambda: len(self._closed) > seen or not self._is_current(attempt))
        return list(self._closed.items())[seen:] if self._is_current(attempt) else None

    @workflow.update(name="hagicode.ask")
    async def _ask(self, attempt: int, request_id: str, event: str) -> Any:
        """For the stored histories, and the workers, of version 0.1."""
        self._add(attempt, request_id, event)
        await workflow.wait_condition(lambda: request_id not in self._open)
        return self._closed.get(request_id)

    def _is_current(self, attempt: int) -> bool:
        return attempt >= self._attempt and not self._is_over

    @workflow.signal(name=WITHDRAW)
    def _withdraw(self, attempt: int, request_id: str | None) -> None:
        """From the activity. A new attempt withdraws whatever a dead worker had asked."""
        if attempt > self._attempt:
            self._attempt = attempt
            self._open.clear()
        if request_id is not None:
            self._closed.setdefault(request_id, None)  # It may overtake its request.
            self._open.pop(request_id, None)
