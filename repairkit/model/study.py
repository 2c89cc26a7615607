"""What the numbers in an `Evidence` are about."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Study:
    """The names that a report uses. Each is None where it is not known.

    Attributes
    ----------
    outcome, treatment : column name
        What was measured, and what was changed.
    """

    outcome: Hashable | None = None
    treatment: Hashable | None = None
