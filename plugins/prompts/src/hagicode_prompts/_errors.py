"""The catalog's exceptions."""

from collections.abc import Sequence
from pathlib import Path

from hagicode import UsageError
from hagicode_prompts._diagnostics import Diagnostic


class PromptError(UsageError):
    """The root of this plugin's exceptions."""


class CatalogError(PromptError):
    """The catalog's folder or files need fixing. `diagnostics` says which."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return " ".join(map(str, self.diagnostics))


class PromptNotFound(PromptError, LookupError):
    """No prompt has that scenario, in the locale or in any fallback."""


class RenderError(PromptError):
    """A template could not be rendered with that data."""


class MissingParameters(RenderError):
    """The data lacks the required parameters in `names`."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        super().__init__(path, names)
        self.path, self.names = path, tuple(names)

    def __str__(self) -> str:
        return f"{self.path}: missing required parameters: {', '.join(self.names)}. Add them to the data."
