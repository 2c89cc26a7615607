"""The assessor that picks its route from the counts."""

import numpy as np

from repairkit.assessors.base import FittedLearner, SquaredTargetAssessor
from repairkit.assessors.diagnostic_route import require_stein, stein
from repairkit.assessors.variance_route import CorrectedQ
from repairkit.model.evidence import Evidence
from repairkit.validation import Mask, Values


class RateSelected(SquaredTargetAssessor):
    """Take the route with the better rate: `CorrectedQ` if E ≤ 1/k, and else `Stein`.

    For the population target it compares E with 1/min(k, m). What either route refuses, it
    refuses at every count.

    Parameters
    ----------
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report.

    References
    ----------
    Cheng, Liu and Xie, *Target-Dependent Limits of Causal Repair*, arXiv:2610.00424.

    Examples
    --------
    The variances are far more precise here, so it reports Q − V̂/k:

    >>> from repairkit import RepairPipeline, Scenario
    >>> scenario = Scenario(h=0.6, m=10**9, n=10**9, k=256)
    >>> pipeline = RepairPipeline(assessor=RateSelected()).fit(scenario, 0)
    >>> print(f"{pipeline.assess().estimate:.2f}")
    0.35
    """

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        require_stein(self, evidence, learner)
        by_variance = CorrectedQ(self.target).estimate(evidence, learner)
        prefers_variance = self._prefers_variance(evidence)
        if np.all(prefers_variance):
            return by_variance
        return np.where(prefers_variance, by_variance, stein(self.target, evidence, learner))

    def describe(self, evidence: Evidence, learner: FittedLearner) -> str:
        prefers_variance = self._prefers_variance(evidence)
        if np.ndim(prefers_variance):
            return "RateSelected"
        return f"RateSelected, by the {'variance' if prefers_variance else 'diagnostic'} route"

    def _prefers_variance(self, evidence: Evidence) -> Mask:
        count = np.minimum(evidence.k, evidence.m) if self.target == "population" else evidence.k
        return evidence.auxiliary_precision * count <= 1
