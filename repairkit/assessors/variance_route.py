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
    """

    def _repair_error(self, evidence: Evidence) -> Values:
        return evidence.experimental_se**2
