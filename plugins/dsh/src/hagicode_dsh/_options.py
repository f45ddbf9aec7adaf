from pathlib import Path

import attrs
from attrs import field

from hagicode import InvalidOption
from hagicode.plugin import option
from hagicode_acp import AcpOptions


@attrs.frozen(kw_only=True)
class DshOptions(AcpOptions):
    """The options of the provider `dsh`."""

    provider = "dsh"

    model_provider: str | None = field(default=None, metadata=option("The provider in Dsh that serves model."))
    dsh_home: str | Path | None = field(default=None, metadata=option("Dsh's own folder, passed as DSH_HOME."))

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.model_provider and self.model is None:
            raise InvalidOption("Dsh chooses a provider and a model together, so `model_provider` needs `model`.")
        if self.model and not ("/" in self.model or self.model_provider or self.plugin_options.get("endpoint")):
            raise InvalidOption(
                "Dsh needs `model_provider` with `model`, or a `model` such as 'deepseek-official/NAME'."
            )
