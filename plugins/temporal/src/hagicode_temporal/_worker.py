"""Polls for the workflow, and for the turns of each served provider."""

import asyncio
from datetime import timedelta

import anyio
from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from hagicode_temporal._activity import HEARTBEAT_SECONDS, TurnActivity
from hagicode_temporal._client import TemporalError
from hagicode_temporal._messages import QUEUE, activity_queue
from hagicode_temporal._policy import Policy, served_names
from hagicode_temporal._workflow import TurnWorkflow


async def serve(client: Client, policy: Policy, *, queue: str = QUEUE, concurrency: int = 4) -> None:
    """Serves until it is cancelled. It then stops its agents, and their turns go to other workers."""
    turns = TurnActivity(policy, concurrency=concurrency)
    workers = [Worker(client, task_queue=queue, workflows=[TurnWorkflow])]
    workers += [
        Worker(
            client,
            task_queue=activity_queue(queue, name),
            activities=[turns.run_turn],
            max_concurrent_activities=concurrency,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            # A cancellation comes only as the reply to a heartbeat.
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        )
        for name in served_names(policy)
    ]
    # Plain tasks, since a worker that is cancelled does not wait for its activities.
    running = [asyncio.create_task(worker.run()) for worker in workers]
    try:
        ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        raise TemporalError(f"The worker stopped: {ended.pop().exception()}. Check the server and the namespace.")
    finally:
        with anyio.CancelScope(shield=True):
            stopping = [worker.shutdown() for worker, task in zip(workers, running, strict=True) if not task.done()]
            await asyncio.gather(*stopping, *running, return_exceptions=True)
