from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
from attrs import field

from hagicode import InvalidOption, Options
from hagicode.plugin import option


@attrs.frozen(kw_only=True)
class AcpOptions(Options):
    """What every ACP agent takes. `model`, `mode`, `effort` and `config` are checked against what it advertises."""

    provider: ClassVar[str | None] = "acp"

    mode: str | None = field(
        default=None, metadata=option("The session mode. One that does not ask beats permissions.")
    )
    effort: str | None = field(default=None, metadata=option("How hard the model thinks, as the agent names it."))
    config: Mapping[str, str | bool] = field(factory=dict, metadata=option("The agent's config options, by id."))
    unlisted_model: bool = field(default=False, metadata=option("Send model even if the agent does not list it."))
    auth_method: str | None = field(default=None, metadata=option("Log in with this method of the agent's first."))
    auth_info: Mapping[str, Any] = field(
        factory=dict, repr=False, metadata=option("What auth_method needs; sent as the call's _meta.")
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.auth_info and not self.auth_method:
            raise InvalidOption("`auth_info` is sent with a login, so it needs `auth_method`.")
