"""How a task came out."""

import json
from collections.abc import Iterable
from typing import Literal, Self

import attrs
import cattrs

from hagicode import InvalidOption, Usage

_FORMAT_VERSION = 1


@attrs.frozen(kw_only=True)
class Changes:
    """The size of a change. A binary file counts as a file with no lines."""

    files: int = 0
    insertions: int = 0
    deletions: int = 0


@attrs.frozen(kw_only=True)
class Report:
    """One task's outcome. `check_passed` is `None` if no check ran, and `branch` holds the work, on top of `base`."""

    id: str
    provider: str
    status: Literal["completed", "cancelled", "failed"]
    check_passed: bool | None = None
    changes: Changes = Changes()
    seconds: float = 0
    usage: Usage = attrs.field(factory=Usage)
    branch: str | None = None
    base: str | None = None
    text: str = ""
    session_id: str | None = None
    denied: int = 0
    error: str | None = None
    error_kind: str | None = None
    check_output: str = ""
    from_earlier_run: bool = False
    stop_reason: str | None = attrs.field(default=None, eq=False)  # Older programs build reports without these.
    warnings: tuple[str, ...] = attrs.field(default=(), eq=False)

    @property
    def succeeded(self) -> bool:
        """The turn completed, and the check, if there is one, passed."""
        return self.status == "completed" and self.check_passed is not False

    def to_json(self) -> str:
        """One line of JSON, with the format's `version` beside the fields."""
        return json.dumps({**attrs.asdict(self), "version": _FORMAT_VERSION})

    @classmethod
    def from_json(cls, line: str | bytes) -> Self:
        """The reverse of `to_json`."""
        try:
            fields = json.loads(line)
            version = fields["version"]
            if version == _FORMAT_VERSION:
                return cattrs.structure(fields, cls)
        except (ValueError, TypeError, KeyError, cattrs.BaseValidationError):
            raise InvalidOption("This is not a report. Give one line of `hagicode fanout --json`.") from None
        raise InvalidOption(f"This report has format version {version!r}. Upgrade hagicode-fanout to read it.")


def failed(report: Report, error: object, kind: str = "setup") -> Report:
    return attrs.evolve(report, status="failed", error=str(error), error_kind=kind)


def winner(reports: Iterable[Report]) -> Report | None:
    """The smallest change that passed the check; of equal ones, the quickest."""
    passing = [report for report in reports if report.succeeded and report.check_passed and report.changes.files]
    return min(passing, key=lambda it: (it.changes.insertions + it.changes.deletions, it.seconds), default=None)
