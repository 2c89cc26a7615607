"""The learner that trusts the experiment."""

import numpy as np

from repairkit.learners.base import Learner
from repairkit.model.bounds import clip_size
from repairkit.model.evidence import Evidence
from repairkit.validation import Values


def clipped_mean(evidence: Evidence) -> Values:
    """Return M clipped to ±B, and b where there is no experiment."""
    clipped = clip_size(evidence.experimental_coef, evidence.bounds.coef_max)
    if evidence.has_own_reference:
        return np.where(evidence.k > 0, clipped, evidence.reference)
    return clipped


class ClippedMean(Learner):
    """The experiment's own estimate, clipped to the declared range: a = clip(M, ±B).

    See Also
    --------
    AdaptiveThreshold : Also uses the log, where it agrees with the experiment.

    Examples
    --------
    >>> from repairkit import Bounds
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=5, observational_se=0.1, experimental_coef=2, experimental_se=0.5
    ... )
    >>> bounded = evidence.replace(bounds=Bounds(c_max=1, h_max=0.5))
    >>> print(ClippedMean().repair(evidence), ClippedMean().repair(bounded))
    2.0 1.5
    """

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        return clipped_mean(evidence)

    def derivative(self, evidence: Evidence) -> Values:
        return 1.0 * (np.abs(evidence.experimental_coef) < evidence.bounds.coef_max)
