"""A scalar learner, applied to every effect."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from repairkit.composite import Composite
from repairkit.inference.jacobian import Jacobian
from repairkit.learners.base import Learner
from repairkit.learners.clipped_mean import ClippedMean
from repairkit.model.evidence import Evidence
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Values


class Each(Composite, Learner):
    """Repair every effect alone: aᵢ = learner(bᵢ, Mᵢ and their errors).

    The learner sees the effects as draws of an ordinary `Evidence`, so it needs to know nothing
    about vectors.

    Parameters
    ----------
    learner : Learner, default=ClippedMean()

    See Also
    --------
    Recalibrate : Lets the effects inform each other.

    Examples
    --------
    >>> from repairkit.learners import PreTest
    >>> evidence = VectorEvidence.from_summary(
    ...     observational_coef=[1, 1], experimental_coef=[2, 9], experimental_se=1
    ... )
    >>> Each(PreTest()).fit(evidence).coef_
    array([1., 9.])
    """

    parts: ClassVar[Mapping[str, tuple[type, type]]] = {"learner": (Learner, ClippedMean)}

    def __init__(self, learner: Learner | None = None) -> None:
        self.learner = learner

    @property
    def continuous(self) -> bool:  # type: ignore[override]
        return bool(self.part("learner").continuous)

    def repair(self, evidence: Evidence) -> Values:
        return np.reshape(self._fitted(_as_draws(evidence)).coef_, evidence.coef_shape)

    def derivative(self, evidence: Evidence) -> Values:
        draws = _as_draws(evidence)
        return np.reshape(self._fitted(draws).derivative(draws), evidence.coef_shape)

    def jacobian(self, evidence: VectorEvidence) -> Jacobian:
        return Jacobian.of_diagonal(evidence.of_tested(self.derivative(evidence)))

    def _fitted(self, draws: Evidence) -> Learner:
        learner: Learner = self.clone_part("learner").fit(draws)
        return learner


def _as_draws(evidence: Evidence) -> Evidence:
    return evidence.each_effect() if isinstance(evidence, VectorEvidence) else evidence
