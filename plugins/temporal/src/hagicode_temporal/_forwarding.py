"""Takes an agent's requests to its workflow, and brings the answers back."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

import anyio
import attrs
from temporalio import activity
from temporalio.service import RPCError

from hagicode import Deny, PermissionRequest, QuestionRequest, event_to_json
from hagicode.plugin import masked
from hagicode_temporal._workflow import ASK, WITHDRAW

_MAX_REQUEST_BYTES = 256 << 10
_WITHDRAW_SECONDS = 2


class Forwarder:
    """Create it inside the activity."""

    def __init__(self, secrets: Sequence[str]) -> None:
        info = activity.info()
        self._workflow = activity.client().get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
        self._attempt = info.attempt
        self._secrets = [json.dumps(secret)[1:-1] for secret in secrets]

    async def begin(self) -> None:
        if self._attempt > 1:
            await self._workflow.signal(WITHDRAW, args=[self._attempt, None])

    async def ask(self, request: PermissionRequest | QuestionRequest) -> Any:
        # An answer meant for a dead worker's request must not fit the next attempt's.
        id = f"{self._attempt}:{request.id}"
        event = masked(event_to_json(attrs.evolve(request, id=id)), self._secrets)
        is_permission = isinstance(request, PermissionRequest)
        if len(event) > _MAX_REQUEST_BYTES:
            return Deny("This call is too large to be shown for approval. Split it.") if is_permission else None
        try:
            answer = await self._workflow.execute_update(ASK, args=[self._attempt, id, event])
        except BaseException:  # The request timed out, the turn is stopping, or the server is out of reach.
            with anyio.move_on_after(_WITHDRAW_SECONDS, shield=True), contextlib.suppress(RPCError):
                await self._workflow.signal(WITHDRAW, args=[self._attempt, id])
            await anyio.lowlevel.checkpoint()  # Temporal turns a cancellation into an error of its own.
            raise
        return answer is True if is_permission else answer
