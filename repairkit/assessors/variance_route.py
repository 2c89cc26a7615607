"""Assessors that read the squared bias from the two noise variances."""

from repairkit.assessors.base import FittedLearner, SquaredTargetAssessor, zero_where_kept
from repairkit.model.evidence import Evidence
from repairkit.validation import Values


class PooledQ(SquaredTargetAssessor):
    """Report Q. For the gain it suits only learners that repair fully or abstain.

    Parameters
    ----------
    target : {"gain", "potential", "population"}, default="gain"
        What to report.
    """

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        target = self.checked_target()
        if target != "population":
            evidence.require_default_reference(self)
        if target != "gain":
            return evidence.squared_bias
        return zero_where_kept(self._gain(evidence), evidence, learner)

    def _gain(self, evidence: Evidence) -> Values:
        return evidence.squared_bias


class CorrectedQ(PooledQ):
    """Report Q − V̂/k, which charges the clipped mean for its own noise.

    Parameters
    ----------
    target : {"gain", "potential", "population"}, default="gain"
        What to report. Only the gain bears the learner's noise, so the others get Q.
    """

    def _gain(self, evidence: Evidence) -> Values:
        return evidence.squared_bias - evidence.per_diagnostic(evidence.experimental_variance)
