"""What an assessor may try to report."""

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.scenario import Scenario
from repairkit.validation import Values, check_choice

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


def true_value(
    target: str, scenario: Scenario, reference: Values, coef: Values, power: float
) -> Values:
    """Return the value of a target in each draw."""
    if target == "gain":
        return gain(scenario.theta, reference, coef)
    if target == "potential":
        return (scenario.theta - reference) ** 2
    check_choice("target", target, TARGETS)
    base = scenario.theta if target == "total_strength" else scenario.h
    return np.full(np.shape(coef), abs(base) ** (2 if target == "population" else power))[()]
