"""One turn as a workflow, with its open requests."""

from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from hagicode import PermissionRequest, QuestionRequest, event_from_json
from hagicode_temporal._messages import ACTIVITY, WORKFLOW, TurnOutcome, TurnRequest, activity_queue

# Only a backstop: the turn and the check have limits of their own, and heartbeats find a dead worker.
_LONGEST_ATTEMPT = timedelta(days=7)

ASK = "hagicode.ask"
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
        self._answers: dict[str, Any] = {}
        self._withdrawn: set[str] = set()
        self._attempt = 1

    @workflow.run
    async def run(self, request: TurnRequest) -> TurnOutcome:
        try:
            return await execute_turn(request)
        finally:
            self._open.clear()
            await workflow.wait_condition(workflow.all_handlers_finished)

    @workflow.query
    def requests(self) -> list[str]:
        """The open permission requests and questions, each for `hagicode.event_from_json`."""
        return list(self._open.values())

    @workflow.update
    def answer(self, request_id: str, answer: Any) -> bool:
        """Takes a bool, or `{question text: answer}` or `None`. A late or second answer gives `False`."""
        if self._open.pop(request_id, None) is None:
            return False
        self._answers[request_id] = answer
        return True

    @answer.validator
    def _check_answer(self, request_id: str, answer: Any) -> None:
        request = event_from_json(self._open[request_id]) if request_id in self._open else None
        if isinstance(request, PermissionRequest | QuestionRequest) and (problem := _misfit(request, answer)):
            raise ApplicationError(problem)

    @workflow.update(name=ASK)
    async def _ask(self, attempt: int, request_id: str, event: str) -> Any:
        """From the activity. Gives the answer, or `None` for a request that closed without one."""
        if attempt >= self._attempt and request_id not in self._withdrawn:
            self._open[request_id] = event
            await workflow.wait_condition(lambda: request_id not in self._open)
        return self._answers.pop(request_id, None)

    @workflow.signal(name=WITHDRAW)
    def _withdraw(self, attempt: int, request_id: str | None) -> None:
        """From the activity. A new attempt withdraws whatever a dead worker had asked."""
        if attempt > self._attempt:
            self._attempt = attempt
            self._open.clear()
        if request_id is not None:
            self._withdrawn.add(request_id)  # It may overtake its request.
            self._open.pop(request_id, None)
