"""A wrapper that keeps any report near what the experiment shows."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from repairkit.assessors.base import Assessor, FittedLearner
from repairkit.assessors.variance_route import PooledQ
from repairkit.composite import Composite
from repairkit.inference.intervals import Interval, coef_interval, map_to_gain
from repairkit.model.evidence import Evidence
from repairkit.model.targets import SQUARED_TARGETS
from repairkit.validation import Values, check_choice


class Projected(Composite, Assessor):
    """Clip a base report to the values of the target that an interval for θ allows.

    By default that interval is M ± sqrt(2V*·log(2k³)/k), which misses with probability at most
    1/k³ under the fixed design, whatever the contamination.

    Parameters
    ----------
    base : Assessor, default=PooledQ()
        Gives the report that is clipped.
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report. The default base follows it, and any other base must have the same.
    level : float, optional
        Use the confidence interval of this level instead.

    See Also
    --------
    repairkit.learners.ProjectedFallback : The learner that goes with it.

    Examples
    --------
    Where Q agrees with the experiment, it stands:

    >>> from repairkit import RepairPipeline, Scenario
    >>> scenario = Scenario(h=0.6, m=10**9, n=10**9, k=256)
    >>> pipeline = RepairPipeline(assessor=Projected()).fit(scenario, 0)
    >>> print(f"{pipeline.assess().estimate:.2f}")
    0.36
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {"base": (Assessor, PooledQ)}

    target: str

    def __init__(
        self, base: Assessor | None = None, *, target: str = "gain", level: float | None = None
    ) -> None:
        self.base = base
        self.target = target
        self.level = level

    def default_part(self, name: str) -> Assessor:
        return PooledQ(self.target)

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        check_choice("target", self.target, SQUARED_TARGETS)
        base = self.part("base")
        if base.target != self.target:
            raise ValueError(
                f"Projected and its base must share a target; got {self.target!r} and "
                f"{base.target!r}."
            )
        return self._allowed(evidence, learner).clip(base.reported(evidence, learner))

    def _allowed(self, evidence: Evidence, learner: FittedLearner) -> Interval:
        thetas = self._thetas(evidence)
        if self.target == "gain":
            return map_to_gain(thetas, evidence.reference, learner.coef_)
        if self.target != "population":
            origin = evidence.reference if self.target == "potential" else learner.coef_
            low, high = thetas.low - origin, thetas.high - origin
        else:
            # h = θ − c, and ĉ gets as many standard errors as the deviation bound gives M.
            margin = _deviations(evidence.m) * evidence.observational_se
            low = thetas.low - evidence.observational_coef - margin
            high = thetas.high - evidence.observational_coef + margin
        return Interval(Interval(low, high).clip(0.0) ** 2, np.maximum(low**2, high**2))

    def _thetas(self, evidence: Evidence) -> Interval:
        if self.level is not None:
            return coef_interval(evidence, self.level)
        margin = _deviations(evidence.k) * np.sqrt(evidence.per_diagnostic(evidence.variance_bound))
        return Interval(evidence.experimental_coef - margin, evidence.experimental_coef + margin)


def _deviations(count: Values) -> Values:
    deviations: Values = np.sqrt(2 * np.log(2 * np.maximum(count, 1.0) ** 3))
    return deviations
