"""What an assessor may try to report."""

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.validation import Values

SQUARED_TARGETS = ("gain", "potential", "population")
STRENGTH_TARGETS = ("residual_strength", "total_strength")
TARGETS = SQUARED_TARGETS + STRENGTH_TARGETS


def gain(theta: Values, reference: Values, coef: Values) -> Values:
    """Return G = (θ−b)² − (θ−a)², in the form that is linear in θ and does not cancel."""
    return (coef - reference) * ((theta - coef) + (theta - reference))


def plug_in_value(target: str, evidence: Evidence, coef: Values, power: float = 2) -> Values:
    """Return a target with M in place of θ and ĉ in place of c. ``power`` is a strength's."""
    if target == "gain":
        return gain(evidence.experimental_coef, evidence.reference, coef)
    origins = {"potential": evidence.reference, "total_strength": 0.0}
    distance = evidence.experimental_coef - origins.get(target, evidence.observational_coef)
    return np.abs(distance) ** power if target in STRENGTH_TARGETS else distance**2
