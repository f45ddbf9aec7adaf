"""Sends a fan-out's jobs to workers, each as a workflow of its own."""

import contextlib
import logging
import re
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import anyio
import attrs
from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import CancelledError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from hagicode import HagicodeError, InvalidOption, UsageError
from hagicode_fanout import Executor, Job, Limits, Report
from hagicode_temporal._messages import QUEUE, TurnOutcome, TurnRequest, activity_queue
from hagicode_temporal._workflow import TurnWorkflow

log = logging.getLogger("hagicode")

_TASK_OPTIONS = ("model", "system_prompt", "permissions", "timeout")
_CONNECT_SECONDS = 15
_CANCEL_SECONDS = 10
_LOOK_SECONDS = 2
_MAX_PROMPT_BYTES = 1 << 20
_PASSING = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.RESOURCE_EXHAUSTED)

_Handle = WorkflowHandle[TurnWorkflow, TurnOutcome]


class TemporalError(HagicodeError):
    """The server or a workflow failed."""


class _Unreachable(TemporalError, UsageError):
    pass


async def connect(address: str) -> Client:
    """The namespace, API key and TLS come from Temporal's own variables and profile, such as `TEMPORAL_NAMESPACE`."""
    try:
        with anyio.fail_after(_CONNECT_SECONDS):
            config = ClientConfig.load_client_connect_config()
            config["target_host"] = address
            client = await Client.connect(**config)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
        reason = str(error)[:300] or "no answer"
        remedy = "Check the address (HOST:PORT), and that the server runs"
        raise _Unreachable(f"Temporal at {address} cannot be used. {remedy}. It said: {reason}") from None
    return client


def executor(client: Client, *, queue: str = QUEUE, repository: str | None = None) -> Executor:
    """For `hagicode_fanout`'s `executor=`. Workers clone `repository`, or else the one that the batch names."""
    if repository is not None and re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", repository, re.IGNORECASE):
        raise InvalidOption("The repository's URL holds a login, which would be stored. Give it to the workers' git.")
    return _Remote(client, queue, repository)


async def connect_executor(address: str, **keywords: Any) -> Executor:
    """For `hagicode fanout --temporal`."""
    return executor(await connect(address), **keywords)


@attrs.define
class _Remote:
    client: Client
    queue: str
    repository: str | None
    _asked_about: set[str] = attrs.field(factory=set, init=False)

    async def __call__(self, job: Job, on_progress: Callable[[str], None]) -> tuple[Report, bytes]:
        request = self._request(job)
        await self._warn_if_unserved(request.provider)
        handle = self.client.get_workflow_handle_for(TurnWorkflow.run, f"hagicode-{job.key or uuid.uuid4().hex}")
        try:
            # A key that exists is the job of a run that was killed; it is rejoined.
            # Shielded, or a cancellation could overtake the start and miss the workflow.
            with contextlib.suppress(WorkflowAlreadyStartedError), anyio.CancelScope(shield=True):
                await self.client.start_workflow(
                    TurnWorkflow.run,
                    request,
                    id=handle.id,
                    task_queue=self.queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    static_summary=(job.task.id or "")[:200],
                    rpc_timeout=timedelta(seconds=_CONNECT_SECONDS),
                )
            on_progress("waiting for a worker")
            outcome = await self._outcome(handle, on_progress)
        except anyio.get_cancelled_exc_class():
            await _cancel(handle)
            raise
        except WorkflowFailureError as failure:
            if isinstance(failure.cause, CancelledError):
                return Report(id=job.task.id or "", provider=request.provider, status="cancelled"), b""
            raise TemporalError(f"The workflow {handle.id} failed: {_root(failure)}. Run the task again.") from None
        except RPCError as error:
            raise TemporalError(f"Temporal refused the workflow {handle.id}: {error}.") from None
        return outcome.report, outcome.patch

    def _request(self, job: Job) -> TurnRequest:
        task = job.task
        limits, options = Limits.taken_from(task.provider, task.options)
        if others := sorted(options.keys() - set(_TASK_OPTIONS)):
            raise InvalidOption(f"A worker's operator sets {', '.join(others)}. Leave that out of the task.")
        if limits.confine and limits.confine != type(limits.confine)():
            raise InvalidOption("A worker's operator sets what a sandbox may reach. Give the task only confine=True.")
        if len(ascii([task.prompt, task.options.get("system_prompt")])) > _MAX_PROMPT_BYTES:
            raise InvalidOption("The prompt is larger than 1 MiB. Commit the text as a file, and name that.")
        return TurnRequest(
            provider=task.provider,
            prompt=task.prompt,
            repository=self.repository or job.repository,
            commit=job.commit,
            folder=job.folder,
            check=task.check,
            setup=task.setup,
            check_timeout=task.check_timeout,
            queue=self.queue,
            confine=limits.confine is not None,
            **attrs.asdict(limits, recurse=False, filter=attrs.filters.exclude("confine")),
            **{name: value for name, value in options.items() if value is not None},
        )

    async def _warn_if_unserved(self, provider: str) -> None:
        if provider in self._asked_about:
            return
        self._asked_about.add(provider)
        question = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=activity_queue(self.queue, provider)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        with contextlib.suppress(RPCError):
            if not (await self.client.workflow_service.describe_task_queue(question)).pollers:
                log.warning("No worker serves %r on the queue %r. Its tasks wait for one.", provider, self.queue)

    async def _outcome(self, handle: _Handle, on_progress: Callable[[str], None]) -> TurnOutcome:
        while True:
            try:
                with anyio.move_on_after(_LOOK_SECONDS):
                    return await handle.result()
                for pending in (await handle.describe()).raw_description.pending_activities:
                    beats = await self.client.data_converter.decode(pending.heartbeat_details.payloads)
                    is_running = beats and pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
                    doing = str(beats[0].get("doing")) if is_running else "waiting for a worker"
                    on_progress(doing + f" (attempt {pending.attempt})" * (pending.attempt > 1))
            except RPCError as error:
                if error.status not in _PASSING:
                    raise
                on_progress("waiting for the server")  # The workflow outlives an outage, so giving up would orphan it.
                await anyio.sleep(_LOOK_SECONDS)


async def _cancel(handle: _Handle) -> None:
    with anyio.move_on_after(_CANCEL_SECONDS, shield=True) as patience:
        with contextlib.suppress(RPCError, WorkflowFailureError):
            await handle.cancel()
            await handle.result()
    if patience.cancelled_caught:
        log.warning("The workflow %s has not confirmed that it stopped.", handle.id)


def _root(error: BaseException) -> BaseException:
    return error if error.__cause__ is None else _root(error.__cause__)
