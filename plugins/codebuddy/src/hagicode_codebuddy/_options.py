import re

import attrs
from attrs import field

from hagicode import InvalidOption
from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class CodeBuddyOptions(AcpOptions):
    """The options of the provider `codebuddy`."""

    provider = "codebuddy"

    auth_token: str | None = field(
        default=None, repr=False, metadata=option("The API key, passed as CODEBUDDY_API_KEY.", secret=True)
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.session_id is not None and not re.fullmatch(r"[A-Za-z0-9][\w:-]{0,199}", self.session_id, re.ASCII):
            raise InvalidOption(
                f"`session_id` is {self.session_id!r}; CodeBuddy takes up to 200 letters and digits, "
                "with _ - : after the first."
            )
