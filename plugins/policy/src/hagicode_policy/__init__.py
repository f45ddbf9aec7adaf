"""The values of `rules=` and `budget=`. docs/policy.md is the manual."""

from hagicode_policy._budget import Budget
from hagicode_policy._rules import READ_ONLY, Rules

__all__ = ["READ_ONLY", "Budget", "Rules"]
