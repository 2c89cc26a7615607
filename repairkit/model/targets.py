"""What an assessor may try to report."""

import numpy as np

from repairkit.model.scenario import Scenario
from repairkit.validation import Values, check_choice

SQUARED_TARGETS = ("gain", "potential", "population")
STRENGTH_TARGETS = ("residual_strength", "total_strength")
TARGETS = SQUARED_TARGETS + STRENGTH_TARGETS


def gain(theta: Values, reference: Values, coef: Values) -> Values:
    """Return G = (θ−b)² − (θ−a)², in the form that is linear in θ and does not cancel."""
    return (coef - reference) * ((theta - coef) + (theta - reference))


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
