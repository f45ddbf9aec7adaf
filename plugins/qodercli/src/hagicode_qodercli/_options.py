import attrs
from attrs import field

from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class QoderCliOptions(AcpOptions):
    """The options of the provider `qodercli`."""

    provider = "qodercli"

    auth_token: str | None = field(
        default=None, repr=False, metadata=option("A personal access token, for its variable.", secret=True)
    )
