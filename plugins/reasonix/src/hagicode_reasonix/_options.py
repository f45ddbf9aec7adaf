import attrs

from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class ReasonixOptions(AcpOptions):
    """The options of the provider `reasonix`."""

    provider = "reasonix"
