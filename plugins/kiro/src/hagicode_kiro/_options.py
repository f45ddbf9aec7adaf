from typing import Literal

import attrs
from attrs import field

from hagicode import InvalidOption
from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class KiroOptions(AcpOptions):
    """The options of the provider `kiro`."""

    provider = "kiro"

    auth_token: str | None = field(
        default=None, repr=False, metadata=option("The API key, passed as KIRO_API_KEY.", secret=True)
    )
    agent: str | None = field(default=None, metadata=option("The Kiro agent to use."))
    engine: Literal["v1", "v2", "v3"] | None = field(default=None, metadata=option("Kiro's agent engine."))
    bootstrap_method: str | None = field(
        default=None, metadata=option("The call that carries auth_method, in place of authenticate.")
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.bootstrap_method and not self.auth_method:
            raise InvalidOption("`bootstrap_method` names the call for a login, so it needs `auth_method`.")
