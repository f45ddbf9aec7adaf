import attrs
from attrs import field

from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class CodeBuddyOptions(AcpOptions):
    """The options of the provider `codebuddy`."""

    provider = "codebuddy"

    auth_token: str | None = field(
        default=None, repr=False, metadata=option("The API key, passed as CODEBUDDY_API_KEY.", secret=True)
    )
