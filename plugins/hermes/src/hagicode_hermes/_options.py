import attrs

from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class HermesOptions(AcpOptions):
    """The options of the provider `hermes`."""

    provider = "hermes"
