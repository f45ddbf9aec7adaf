"""Takes an agent's requests to its workflow, and brings the answers back."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

import anyio
import attrs
from temporalio import activity
from temporalio.service import RPCError

from hagicode import Deny, FileChange, PermissionRequest, QuestionRequest, event_to_json
from hagicode.plugin import masked
from hagicode_temporal._workflow import COLLECT, OPEN, WITHDRAW

_MAX_REQUEST_BYTES = 256 << 10
_WITHDRAW_SECONDS = 2


class Forwarder:
    """Create it inside the activity."""

    def __init__(self, secrets: Sequence[str]) -> None:
        info = activity.info()
        self._workflow = activity.client().get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
        self._attempt = info.attempt
        self._secrets = [json.dumps(secret)[1:-1] for secret in secrets]
        self._answers: dict[str, Any] = {}
        self._collected: anyio.Event | None = None

    async def begin(self) -> None:
        if self._attempt > 1:
            await self._workflow.signal(WITHDRAW, args=[self._attempt, None])

    async def ask(self, request: PermissionRequest | QuestionRequest) -> Any:
        # An answer meant for a dead worker's request must not fit the next attempt's.
        id = f"{self._attempt}:{request.id}"
        event = self._as_json(attrs.evolve(request, id=id))
        is_permission = isinstance(request, PermissionRequest)
        if len(event) > _MAX_REQUEST_BYTES:
            return Deny("This call is too large to be shown for approval. Split it.") if is_permission else None
        try:
            await self._workflow.signal(OPEN, args=[self._attempt, id, event])
            answer = await self._answer_to(id)
        except BaseException:  # The request timed out, the turn is stopping, or the server is out of reach.
            with anyio.move_on_after(_WITHDRAW_SECONDS, shield=True), contextlib.suppress(RPCError):
                await self._workflow.signal(WITHDRAW, args=[self._attempt, id])
            await anyio.lowlevel.checkpoint()  # Temporal turns a cancellation into an error of its own.
            raise
        return answer is True if is_permission else answer

    def _as_json(self, request: PermissionRequest | QuestionRequest) -> str:
        event = masked(event_to_json(request), self._secrets)
        if len(event) > _MAX_REQUEST_BYTES and isinstance(request, PermissionRequest):
            # The diffs repeat what `input` says, and may be all that makes it too large.
            changes = tuple(FileChange(change.path) for change in request.changes)
            return masked(event_to_json(attrs.evolve(request, changes=changes)), self._secrets)
        return event

    async def _answer_to(self, id: str) -> Any:
        """One waiter at a time collects for all. If it is cancelled, the withdrawal of its request ends its update."""
        while id not in self._answers:
            if self._collected is not None:
                await self._collected.wait()
                continue
            self._collected = collected = anyio.Event()
            try:
                closed = await self._workflow.execute_update(COLLECT, args=[self._attempt, len(self._answers)])
                if closed is None:
                    return None
                self._answers.update(closed)
            finally:
                self._collected = None
                collected.set()
        return self._answers[id]
