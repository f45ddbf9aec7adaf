"""One turn as an activity."""

import base64
import functools
import logging

import anyio
import attrs
from temporalio import activity

from hagicode import Event, InvalidOption, SessionStarted, UsageError
from hagicode_fanout import Job, Report, Task, run_in_clone
from hagicode_temporal._forwarding import Forwarder
from hagicode_temporal._messages import ACTIVITY, MAX_PATCH_BYTES, WORKFLOW, TurnOutcome, TurnRequest
from hagicode_temporal._policy import Policy, allows_repository, options_for, secrets_of

log = logging.getLogger("hagicode.worker")

HEARTBEAT_SECONDS = 1
_MAX_TEXT_CHARACTERS = 32_000


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_CHARACTERS else f"{text[:_MAX_TEXT_CHARACTERS]}\n[cut by the worker]"


@attrs.define
class _Pulse:
    """The details of a heartbeat."""

    session_id: str | None = None
    doing: str = "queued on a worker"

    def on_progress(self, doing: str) -> None:
        self.doing = doing

    def on_event(self, event: Event) -> None:
        if isinstance(event, SessionStarted):
            self.session_id = event.session_id


class TurnActivity:
    """Register `TurnActivity(policy).run_turn` with a worker. At most `concurrency` turns run at once."""

    def __init__(self, policy: Policy, *, concurrency: int = 4) -> None:
        if concurrency < 1:
            raise InvalidOption(f"`concurrency` is {concurrency!r}; give a whole number of 1 or more.")
        self._policy, self._slots = policy, anyio.Semaphore(concurrency)

    @activity.defn(name=ACTIVITY)
    async def run_turn(self, request: TurnRequest) -> TurnOutcome:
        pulse, done, outcomes = _Pulse(), anyio.Event(), []

        async def work() -> None:
            async with self._slots:
                outcomes.append(await self._turn(request, pulse))
            done.set()

        # Temporal cancels this task the asyncio way, which no shield stops. A child task is cancelled the anyio way.
        async with anyio.create_task_group() as group:
            group.start_soon(work)
            while not done.is_set():
                activity.heartbeat(attrs.asdict(pulse))
                with anyio.move_on_after(HEARTBEAT_SECONDS):
                    await done.wait()
        return outcomes[0]

    async def _turn(self, request: TurnRequest, pulse: _Pulse) -> TurnOutcome:
        id, secrets = activity.info().workflow_id or "", secrets_of(self._policy)
        log.info("%r: started, attempt %d", id, activity.info().attempt)
        try:
            job = await self._job(id, request, secrets)
        except UsageError as error:
            report = Report(id=id, provider=request.provider, status="failed", error=str(error), error_kind="refused")
            patch = b""
        else:
            report, patch = await run_in_clone(
                job,
                pulse.on_progress,
                on_event=pulse.on_event,
                max_patch_bytes=MAX_PATCH_BYTES,
                secrets=secrets,
                may_fetch=functools.partial(allows_repository, self._policy),
            )
        report = attrs.evolve(report, text=_clipped(report.text), error=report.error and report.error[:4000])
        log.info("%r: %s%s", id, report.status, f": {report.error!r}" if report.error else "")
        return TurnOutcome(report.to_json(), base64.b64encode(patch).decode())

    async def _job(self, id: str, request: TurnRequest, secrets: list[str]) -> Job:
        options = options_for(self._policy, request)
        if request.forward_permissions or request.forward_questions:
            if activity.info().workflow_type != WORKFLOW:
                raise InvalidOption("Only TurnWorkflow takes forwarded requests. Run it as a child workflow.")
            forwarder = Forwarder(secrets)
            await forwarder.begin()
            handlers = {"on_permission": request.forward_permissions, "on_question": request.forward_questions}
            # A handler that the operator set stays in charge.
            options = {name: forwarder.ask for name, wanted in handlers.items() if wanted} | options
        task = Task(
            request.provider,
            request.prompt,
            id=id or None,
            check=request.check,
            setup=request.setup,
            check_timeout=request.check_timeout,
            options=options,
        )
        return Job(task=task, repository=request.repository, commit=request.commit, folder=request.folder)
