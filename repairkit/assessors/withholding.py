"""What stands in for an estimate that rests on bounds which the data contradict."""

from typing import Any

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.targets import plug_in_value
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


def stand_in(target: str, evidence: Evidence, coef: Values, power: float) -> Values:
    """Return the plug-in value of any target. With no M it is NaN, but for the gain of no move."""
    is_known = (evidence.k > 0) | ((coef == evidence.reference) & (target == "gain"))
    return np.where(is_known, plug_in_value(target, evidence, coef, power), np.nan)
