import attrs

from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class KimiOptions(AcpOptions):
    """The options of the provider `kimi`."""

    provider = "kimi"
