"""Why a file was left out of a catalog."""

from pathlib import Path
from typing import Literal

import attrs

DiagnosticKind = Literal[
    "root_missing", "template_missing", "metadata_missing", "invalid_metadata", "invalid_syntax", "duplicate"
]


@attrs.frozen(kw_only=True)
class Diagnostic:
    """A file that was left out. Without readable metadata, `scenario` and `locale` come from its name."""

    kind: DiagnosticKind
    path: Path
    message: str
    scenario: str = ""
    locale: str = ""

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"
