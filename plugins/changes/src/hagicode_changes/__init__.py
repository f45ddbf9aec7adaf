"""A diff and an undo for every turn of a hagicode agent."""

from hagicode_changes._errors import UndoConflict, UndoUnavailable
from hagicode_changes._undo import undo

__all__ = ["UndoConflict", "UndoUnavailable", "undo"]
