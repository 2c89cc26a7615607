"""The published rules that shrink an experiment towards a log."""

from typing import Literal

import numpy as np

from repairkit.inference.jacobian import Jacobian
from repairkit.learners.base import Learner
from repairkit.model.evidence import Evidence
from repairkit.model.noise import apply, matrix_power
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array, Values, check_choice

_RULES = ("green_strawderman", "kappa1", "kappa2")


class Shrink(Learner):
    """Shrink the experiment towards the reference: a = b + (1 − c/rᵀAr)₊·r, with r = M − b.

    ================== ============ =====
    rule               c            A
    ================== ============ =====
    green_strawderman  d − 2        Σ⁻¹
    kappa1             tr(WΣ)       W
    kappa2             tr(Σ²W)·Σ    Σ²W
    ================== ============ =====

    W is the importance. The rules were published for independent errors. With correlated ones the
    first uses the whole Σ, and the others its diagonal. An untested effect keeps its reference.

    Parameters
    ----------
    rule : {"green_strawderman", "kappa1", "kappa2"}, default="kappa1"

    References
    ----------
    Green and Strawderman (1991), "A James-Stein type estimator for combining unbiased and possibly
    biased estimators". Rosenman, Basse, Owen and Baiocchi (2023), "Combining observational and
    experimental datasets using shrinkage estimators", for κ₁ and κ₂.

    Examples
    --------
    >>> evidence = VectorEvidence.from_summary(
    ...     observational_coef=[0, 0, 0, 0], experimental_coef=[2, -2, 2, 2], experimental_se=1
    ... )
    >>> Shrink("green_strawderman").fit(evidence).coef_
    array([ 1.75, -1.75,  1.75,  1.75])
    """

    continuous = True

    def __init__(self, rule: Literal["green_strawderman", "kappa1", "kappa2"] = "kappa1") -> None:
        self.rule = rule

    def repair(self, evidence: Evidence) -> Values:
        if not isinstance(evidence, VectorEvidence):
            return np.asarray(self.repair(_as_one_effect(evidence)))[..., 0]
        gaps, kept, _ = self._factors(evidence)
        return evidence.with_tested(evidence.pairs.reference + kept * gaps, evidence.reference)

    def jacobian(self, evidence: VectorEvidence) -> Jacobian:
        gaps, kept, log_slope = self._factors(evidence)
        moving = np.where(kept > 0, (1 - kept) * gaps, 0.0)
        return Jacobian.of_diagonal(kept) + Jacobian.of_outer(moving, log_slope)

    def _factors(self, evidence: VectorEvidence) -> tuple[Array, Array, Array]:
        """Return r, the share of it that is kept, and the gradient of log rᵀAr."""
        check_choice("rule", self.rule, _RULES)
        pairs = evidence.pairs
        gaps, se = pairs.experiment - pairs.reference, pairs.noise.se
        if self.rule == "green_strawderman":
            allowed, pull = np.full(1, max(gaps.shape[-1] - 2.0, 0.0)), gaps / se
            if pairs.noise.correlation is not None:
                pull = apply(matrix_power(pairs.noise.correlation, -1), pull)
            pull = pull / se
        else:
            # κ₂ shrinks each effect in proportion to its variance, whose unit cancels.
            emphasis = (se / se.max(axis=-1, keepdims=True)) ** (2 if self.rule == "kappa2" else 0)
            allowed = emphasis * np.vecdot(pairs.importance * emphasis, se**2)[..., None]
            pull = pairs.importance * emphasis**2 * gaps
        length = np.vecdot(gaps, pull)[..., None]
        per_length = np.divide(1, length, out=np.zeros_like(length), where=length > 0)
        kept = np.where(length >= allowed, 1 - allowed * per_length, 0.0)
        return gaps, np.broadcast_to(kept, gaps.shape), 2 * pull * per_length


def _as_one_effect(evidence: Evidence) -> VectorEvidence:
    # With no experiment M stands at the reference, which any finite error then keeps.
    se = np.where(evidence.has_experiment, evidence.experimental_se, 1.0)
    return VectorEvidence(
        observational_coef=np.expand_dims(evidence.reference, -1),
        observational_se=0.0,
        experimental_coef=np.expand_dims(evidence.experimental_coef, -1),
        experimental_se=se[..., None],
        check_input=False,
    )
