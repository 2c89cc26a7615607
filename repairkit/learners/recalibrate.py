"""The default learner for many effects."""

import numpy as np

from repairkit.inference.bias.posterior import BiasPosterior, posterior_of
from repairkit.inference.bias.safety import SafeMove
from repairkit.inference.jacobian import Jacobian
from repairkit.learners.base import Learner
from repairkit.learners.clipped_mean import ClippedMean
from repairkit.model.evidence import Evidence
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array, Values


class Recalibrate(Learner):
    """Learn the pattern of the log's bias from all the effects, and take it out.

    The model is θ − b = shift + slope·b + bend(b) + features·β + u. The repair is the posterior
    mean, averaged over which terms are present, over the size of u, zero included, and over a u
    that is small but for a few outliers. Where that mean lies further from M than the model can
    account for, it is drawn back to M, which keeps the worst risk near the experiment's own.

    An untested effect gets the fitted trend. With one tested effect there is nothing to pool, and
    the rule is `ClippedMean`.

    See Also
    --------
    Shrink : Gains less, and with similar errors never does worse than the experiment.

    Examples
    --------
    >>> evidence = VectorEvidence.from_summary(
    ...     observational_coef=[2, 4, 6, 8, 10, 12],
    ...     experimental_coef=[1.5, 1.6, 3.4, 3.5, 5.2, None],
    ...     experimental_se=0.5,
    ... )
    >>> Recalibrate().fit(evidence).coef_.round(1)
    array([1.1, 2. , 3.1, 3.9, 5. , 6. ])
    """

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        if not isinstance(evidence, VectorEvidence) or _has_one_pair(evidence):
            return ClippedMean().repair(evidence)
        return evidence.in_blocks(_recalibrated)

    def jacobian(self, evidence: VectorEvidence) -> Jacobian:
        if _has_one_pair(evidence):
            return Jacobian.of_diagonal(np.ones(1))
        return SafeMove(evidence.pairs, evidence.shared(posterior_of)).derivative().plus_identity()


def _has_one_pair(evidence: VectorEvidence) -> bool:
    return len(evidence.pairs.importance) == 1


def _recalibrated(evidence: VectorEvidence) -> Array:
    posterior: BiasPosterior = evidence.shared(posterior_of)
    tested: Array = evidence.pairs.experiment + SafeMove(evidence.pairs, posterior).move
    if evidence.has_experiment is True:
        return tested
    trend = posterior.predict(np.asarray(evidence.reference), evidence.features.T)
    return evidence.with_tested(tested, trend)
