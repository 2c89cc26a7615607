"""Real data that contradict their bounds get no number that rests on the variance identity.

In a simulation the rule itself is under study, so its answer stands.
"""

import inspect
import warnings
from collections.abc import Callable

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.validation import Values
from repairkit.variance.contradictions import (
    ContradictionWarning,
    consequence,
    describe_contradictions,
    is_contradicted,
)

Rule = Callable[[Evidence], Values]


def is_withheld(rule: Rule, evidence: Evidence) -> Values:
    """Return whether each data set contradicts its bounds while the rule needs the identity.

    A rule needs it if it refuses the evidence once the identity is no longer declared. Q and the
    posterior both do, so this finds a user's own rules too.
    """
    if evidence.is_simulated or evidence.bounds.contamination is None:
        return False
    contradicted = is_contradicted(evidence)
    if np.any(contradicted):
        undeclared = evidence.replace(bounds=evidence.bounds.replace(contamination=None))
        try:
            rule(undeclared)
        except ValueError:
            return contradicted
    return False


def guard_repair(repair: Rule, coef: Values, evidence: Evidence) -> Values:
    """Return a learner's coefficient, or M where it is withheld, and warn of a contradiction.

    The warning is for a user who reads the coefficient and never asks for a report.
    """
    found = () if evidence.is_simulated else describe_contradictions(evidence)
    if not found:
        return coef
    withheld = is_withheld(repair, evidence)
    message = " ".join([*found, consequence(withheld)])
    warnings.warn(message, ContradictionWarning, stacklevel=_level_of_user())
    guarded: Values = np.where(withheld, evidence.experimental_coef, coef)
    return guarded[()]


def _level_of_user() -> int:
    """Return the caller's ``stacklevel`` for the first frame outside this package."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("repairkit."):
        frame, level = frame.f_back, level + 1
    return level
