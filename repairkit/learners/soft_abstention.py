"""The learner that is built to be assessed."""

import numpy as np

from repairkit.learners.base import Learner
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.validation import Values, check_real
from repairkit.variance.posterior import Moments, posterior_moments

#: The sign counts as doubtful up to about this squared distance, in variances of M − ĉ.
_DOUBT_REACH = 5.0


class SoftAbstention(Learner):
    """Move towards the posterior mean as far as doubt allows: a = b + (μ−b) / (1 + 4σ²/λ).

    This minimises the posterior error of the reported gain plus λ times the learning loss. It
    takes any reference, and needs a declared contamination. Without an experiment it keeps b.
    Assess it with `Posterior`, and wrap it in `Calibrated` to meet an allowance.

    Parameters
    ----------
    penalty : float, optional
        A constant λ, in squared units of the coefficient. A larger one learns better. By default
        λ varies with the evidence, as ``threshold`` sets it.
    threshold : float, default=se(M)
        A distance t in units of the coefficient, which gives λ = 4ν·(r/t − 1)₊. Here r is the
        posterior distance of θ from b, and ν what σ² would be if the sign were known. The rule
        keeps b where r ≤ t, and stops t short of μ where the sign is clear. Within a few standard
        errors of b, t is eased by up to half. A smaller t learns better. It cannot be combined
        with ``penalty``.

    See Also
    --------
    repairkit.minimax.minimax_pipeline : This rule, corrected for one budget and allowance.

    Examples
    --------
    The sign of a bias of 0.6 is clear here, so the rule stops 0.1 short of it:

    >>> from repairkit import RepairPipeline, Scenario
    >>> scenario = Scenario(h=0.6, m=10**9, n=10**9, k=256)
    >>> pipeline = RepairPipeline(SoftAbstention(threshold=0.1)).fit(scenario, 0)
    >>> print(f"{pipeline.coef_:.2f}")
    0.50
    """

    continuous = True

    def __init__(self, penalty: float | None = None, *, threshold: float | None = None) -> None:
        self.penalty = penalty
        self.threshold = threshold

    def repair(self, evidence: Evidence) -> Values:
        posterior = posterior_moments(evidence)
        shift = posterior.mean - evidence.reference
        penalty = self._penalty(evidence, posterior, shift)
        share = (evidence.k > 0) * penalty / (penalty + 4 * posterior.variance)
        return evidence.reference + share * shift

    def tunable(self, m: float, k: float, bounds: Bounds) -> dict[str, tuple[float, float]]:
        variance = bounds.variance_max or 0
        # Each range runs from a rule that never moves to one that always reaches μ.
        farthest = 4 * bounds.coef_max + 40 * (variance / min(m, k)) ** 0.5
        ranges = {
            "threshold": (1e-3 * (variance / k) ** 0.5 * min(k / m, 1), farthest),
            "penalty": (1e-3 * variance / max(m, k), 1e3 * farthest * variance**0.5),
        }
        return ranges if self.penalty is None else {"penalty": ranges["penalty"]}

    def _penalty(self, evidence: Evidence, posterior: Moments, shift: Values) -> Values:
        if self.penalty is not None:
            if self.threshold is not None:
                raise ValueError(
                    "SoftAbstention takes penalty or threshold, but not both; got "
                    f"penalty={self.penalty!r} and threshold={self.threshold!r}."
                )
            return check_real("penalty", self.penalty, above=0)
        if self.threshold is None:
            threshold = evidence.experimental_se
        else:
            threshold = check_real("threshold", self.threshold, above=0)
        square = shift * shift + (posterior.variance - posterior.size_variance)
        # Doubt about the sign uses up part of the allowance, so less is left to stop short with.
        noise = evidence.experimental_se**2 + evidence.observational_se**2
        doubt = np.exp(-np.minimum(square / (_DOUBT_REACH * noise), 50.0))
        surplus = np.sqrt(square) / (threshold * (1 - doubt / 2)) - 1
        return 4 * posterior.size_variance * np.maximum(surplus, 0.0)
