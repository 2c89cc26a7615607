"""Assessors that read the squared bias from the two noise variances."""

import numpy as np

from repairkit.assessors.base import FittedLearner, SquaredTargetAssessor, zero_where_kept
from repairkit.model.evidence import Evidence
from repairkit.validation import Values


class PooledQ(SquaredTargetAssessor):
    """Report Q. For the gain it suits only learners that repair fully or abstain.

    It takes such a repair to be exact, so its learned loss is 0 after a repair and Q without one.

    Parameters
    ----------
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report.

    References
    ----------
    Cheng, Liu and Xie, *Target-Dependent Limits of Causal Repair*, arXiv:2610.00424.

    Examples
    --------
    Q = clip(V̂ − τ̂, 0, R²) estimates the squared bias, here 0.6²:

    >>> from repairkit import RepairPipeline, Scenario
    >>> scenario = Scenario(h=0.6, m=10**9, n=10**9, k=256)
    >>> pipeline = RepairPipeline(assessor=PooledQ()).fit(scenario, 0)
    >>> print(f"{pipeline.assess().estimate:.2f}")
    0.36
    """

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        target = self.checked_target()
        if target != "population":
            evidence.require_default_reference(self)
        squared_bias = evidence.squared_bias
        if target == "gain":
            return zero_where_kept(squared_bias - self._repair_error(evidence), evidence, learner)
        if target == "learned_loss":
            is_kept = evidence.is_kept(learner.coef_)
            return np.where(is_kept, squared_bias, self._repair_error(evidence))[()]
        return squared_bias

    def _repair_error(self, evidence: Evidence) -> Values:
        """Return the squared error that a repair is taken to leave."""
        return 0.0


class CorrectedQ(PooledQ):
    """Report Q − V̂/k, which charges the clipped mean for its own noise.

    Parameters
    ----------
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report. The learned loss gets V̂/k, and the potential and population get Q.

    References
    ----------
    Cheng, Liu and Xie, *Target-Dependent Limits of Causal Repair*, arXiv:2610.00424.

    Examples
    --------
    The squared bias is 0.36, and V/k is about 0.01:

    >>> from repairkit import RepairPipeline, Scenario
    >>> scenario = Scenario(h=0.6, m=10**9, n=10**9, k=256)
    >>> pipeline = RepairPipeline(assessor=CorrectedQ()).fit(scenario, 0)
    >>> print(f"{pipeline.assess().estimate:.2f}")
    0.35
    """

    def _repair_error(self, evidence: Evidence) -> Values:
        return evidence.experimental_se**2
