"""The paper's Algorithm 1."""

import math

import numpy as np

from repairkit.learners.base import Learner
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.validation import Values, check_choice, check_real

_NAMED_SLACKS = ("fast", "fixed")
_FIXED_SLACK = 0.1


class DiagnosticAbstention(Learner):
    """Move the reference by √Q in the direction of the experiment, or abstain.

    It repairs if Q > (1−ε)η and M is further than d(Q) from b. It keeps its allowance only
    asymptotically, and contamination breaks it.

    Parameters
    ----------
    eta : float
        The allowance η on the learning MSE, in squared units of the coefficient.
    slack : {"fast", "fixed"} or float, default="fast"
        The slack ε. "fixed" is 0.1, and "fast" shrinks like sqrt(log z / z), with z = kη/u.
    gate : bool, default=True
        False sets d(Q) = 0, which gives the paper's magnitude-only rule.
    variance_bound : float, optional
        Overrides V* in d(Q).

    References
    ----------
    Cheng, Liu and Xie, *Target-Dependent Limits of Causal Repair*, arXiv:2610.00424.

    Examples
    --------
    A bias of 0.6 is repaired if its square passes the allowance, and else left:

    >>> from repairkit import RepairPipeline, Scenario
    >>> scenario = Scenario(h=0.6, m=10**9, n=10**9, k=256)
    >>> for eta in 0.1, 0.9:
    ...     pipeline = RepairPipeline(DiagnosticAbstention(eta)).fit(scenario, 0)
    ...     print(f"{abs(pipeline.coef_):.2f}")
    0.60
    0.00
    """

    def __init__(
        self,
        eta: float | None = None,
        *,
        slack: str | float = "fast",
        gate: bool = True,
        variance_bound: float | None = None,
    ) -> None:
        self.eta = eta
        self.slack = slack
        self.gate = gate
        self.variance_bound = variance_bound

    def repair(self, evidence: Evidence) -> Values:
        evidence.require_default_reference(self)
        threshold = self.threshold(evidence)
        squared_bias = evidence.squared_bias
        shift = evidence.experimental_coef - evidence.reference
        is_large = squared_bias > (1 - self._slack(evidence)) * self._eta()
        repairs = is_large & (np.abs(shift) > threshold)
        return evidence.reference + repairs * np.copysign(np.sqrt(squared_bias), shift)

    def threshold(self, evidence: Evidence) -> Values:
        """Return d(Q), the distance from b that M must pass before the rule repairs."""
        check_choice("gate", self.gate, (True, False))
        if self.variance_bound is None:
            variance_bound = evidence.variance_bound
        else:
            variance_bound = check_real("variance_bound", self.variance_bound, above=0)
        if not self.gate:
            return np.zeros(evidence.shape)[()]
        squared_bias = evidence.squared_bias
        odds = np.maximum(squared_bias * (8 / (self._slack(evidence) * self._eta())), 1.0)
        # Where k = 0, M stands at b and passes no threshold, so any positive count will do.
        margin = np.sqrt(np.log(odds) * (8 * variance_bound / (evidence.k + (evidence.k == 0))))
        slack: Values = np.maximum(np.sqrt(squared_bias) - margin, 0.0)
        return slack

    def tunable(self, m: float, k: float, bounds: Bounds) -> dict[str, tuple[float, float]]:
        noise = (bounds.variance_max or 0) / k
        return {"eta": (noise / 1000, noise + 4 * bounds.coef_max**2)}

    def _eta(self) -> float:
        return check_real("eta", self.eta, above=0)

    def _slack(self, evidence: Evidence) -> Values:
        if not isinstance(self.slack, str):
            return check_real("slack", self.slack, above=0, below=1)
        check_choice("slack", self.slack, _NAMED_SLACKS)
        if self.slack == "fixed":
            return _FIXED_SLACK
        # Below z = e the formula is above its cap of 1/2 already.
        z = np.maximum(evidence.k * self._eta() / evidence.noise_unit, math.e)
        return np.minimum(np.sqrt(np.log(z) / z), 0.5)
