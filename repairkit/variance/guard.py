"""Real data that contradict their bounds get no number that rests on the variance identity.

In a simulation the rule itself is under study, so its answer stands.
"""

import inspect
import warnings

from repairkit.model.evidence import Evidence
from repairkit.variance.contradictions import (
    ContradictionWarning,
    consequence,
    describe_contradictions,
    is_contradicted,
)


def guarded(evidence: Evidence) -> Evidence:
    """Return the evidence as a rule may see it: without the variance channel, if that is unsafe."""
    if evidence.is_simulated or evidence.bounds.contamination is None:
        return evidence
    return evidence.without_variance_channel() if is_contradicted(evidence) else evidence


def warn_of_contradictions(evidence: Evidence, withheld: bool) -> None:
    """Warn a user who reads the coefficient and never asks for a report."""
    found = () if evidence.is_simulated else describe_contradictions(evidence)
    if found:
        message = " ".join([*found, consequence(withheld)])
        warnings.warn(message, ContradictionWarning, stacklevel=_level_of_user())


def _level_of_user() -> int:
    """Return the caller's ``stacklevel`` for the first frame outside this package."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("repairkit."):
        frame, level = frame.f_back, level + 1
    return level
