from pathlib import Path

import attrs
from attrs import field

from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class JunieOptions(AcpOptions):
    """The options of the provider `junie`."""

    provider = "junie"

    auth_token: str | None = field(
        default=None, repr=False, metadata=option("The API key, passed as JUNIE_API_KEY.", secret=True)
    )
    model_provider: str | None = field(default=None, metadata=option("The provider in Junie that serves the model."))
    junie_home: str | Path | None = field(default=None, metadata=option("Junie's own folder, passed as JUNIE_HOME."))
