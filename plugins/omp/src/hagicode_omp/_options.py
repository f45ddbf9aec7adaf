from typing import Literal

import attrs
from attrs import field

from hagicode.plugin import option, refuse_flags
from hagicode_pi import RpcOptions

_REFUSED = {
    **dict.fromkeys(("--approval-mode", "--auto-approve", "--yolo", "--plan-yolo"), "use `permissions`"),
    "--no-ui": "approvals and questions need it",
    "--cwd": "use `cwd`",
}


@attrs.frozen(kw_only=True)
class OmpOptions(RpcOptions):
    provider = "omp"

    thinking: Literal["off", "minimal", "low", "medium", "high", "xhigh", "max", "auto"] | None = field(  # type: ignore[assignment]
        default=None, metadata=option("How hard the model thinks; with auto, OMP decides.")
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        refuse_flags(self.extra_args, _REFUSED)
