import attrs
from attrs import field

from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class GeminiOptions(AcpOptions):
    """The options of the provider `gemini`."""

    provider = "gemini"

    auth_token: str | None = field(
        default=None, repr=False, metadata=option("The API key, passed as GEMINI_API_KEY.", secret=True)
    )
