"""What stands in for an estimate that rests on bounds which the data contradict."""

from typing import Any

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.targets import gain
from repairkit.validation import Values


class LearnerAsFitted:
    """A learner that keeps to its own evidence, so that its needs are not the assessor's."""

    def __init__(self, learner: Any, evidence: Evidence) -> None:
        self._learner = learner
        self._evidence = evidence

    def repair(self, _: Evidence) -> Values:
        return self._learner.repair(self._evidence)

    def derivative(self, _: Evidence) -> Values:
        return self._learner.derivative(self._evidence)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._learner, name)


def plug_in_value(target: str, evidence: Evidence, coef: Values, power: float) -> Values:
    """Return any target with M in place of θ and ĉ in place of c; NaN where there is no M."""
    theta = np.where(evidence.k > 0, evidence.experimental_coef, np.nan)
    if target == "gain":
        return np.where(coef == evidence.reference, 0.0, gain(theta, evidence.reference, coef))
    origins = {"potential": evidence.reference, "total_strength": 0.0}
    distance = np.abs(theta - origins.get(target, evidence.observational_coef))
    return distance ** (power if target.endswith("strength") else 2)
