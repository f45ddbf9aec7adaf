import attrs
from attrs import field

from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class DeepAgentsOptions(AcpOptions):
    """The options of the provider `deepagents`."""

    provider = "deepagents"

    name: str | None = field(
        default=None, metadata=option("The named agent, whose folder holds its skills and memory.")
    )
