"""The usual ways to combine a log with an experiment, as yardsticks. None of them clips."""

import numpy as np

from repairkit.learners.base import Learner
from repairkit.learners.soft_threshold import threshold_at_log_gain
from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.validation import Values, check_real


class _TwoEstimates:
    """The log's estimate ĉ and the experiment's M, weighted by their precisions."""

    def __init__(self, evidence: Evidence) -> None:
        if evidence.has_own_reference and np.any(evidence.has_experiment):
            _require_estimate_as_reference(evidence)
        log_noise, noise = evidence.observational_se**2, evidence.experimental_se**2
        self.difference = evidence.experimental_coef - evidence.observational_coef
        self.difference_se = np.sqrt(log_noise + noise)
        # Each weight has its own formula, since 1 less the other can round to 0.
        self.experiment_weight = log_noise / (log_noise + noise)
        self.log_weight = 1 / (1 + log_noise / noise)
        mean = evidence.observational_coef + self.experiment_weight * self.difference
        self.mean = np.where(np.isinf(noise), evidence.reference, mean)


def _require_estimate_as_reference(evidence: Evidence) -> None:
    is_estimate = evidence.reference == evidence.observational_coef
    if not np.all(is_estimate & np.isfinite(evidence.observational_se)):
        raise ValueError(
            "Pooling weighs two estimates by their standard errors, but this evidence has its own "
            "reference, which has none. To pool that number, give it and its standard error to "
            "Evidence.from_summary as observational_coef and observational_se. To pool the log's "
            "estimate, use reference=None."
        )


class NoRepair(Learner):
    """Keep the reference: a = b."""

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        return evidence.reference

    def derivative(self, evidence: Evidence) -> Values:
        return np.zeros(evidence.coef_shape)


class Pooled(Learner):
    """The precision-weighted mean of ĉ and M. It is best with no bias, and keeps most of any.

    a = (ĉ/se(ĉ)² + M/se(M)²) / (1/se(ĉ)² + 1/se(M)²). With no experiment it keeps the reference.

    See Also
    --------
    PreTest, AdaptiveThreshold : Pool only while the two estimates agree.

    Examples
    --------
    >>> from repairkit import Evidence
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=10, observational_se=1, experimental_coef=5, experimental_se=2
    ... )
    >>> print(Pooled().fit(evidence).coef_)
    9.0
    """

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        return evidence.shared(_TwoEstimates).mean

    def derivative(self, evidence: Evidence) -> Values:
        return evidence.shared(_TwoEstimates).experiment_weight


class PreTest(Learner):
    """Test, then pool: the precision-weighted mean if ĉ and M agree, and else M.

    Parameters
    ----------
    critical_value : float, default=1.96
        They agree if |M − ĉ| ≤ critical_value · sqrt(se(M)² + se(ĉ)²).

    See Also
    --------
    AdaptiveThreshold : The same idea without the jump.

    Examples
    --------
    >>> from repairkit import Evidence
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=10, observational_se=1, experimental_coef=5, experimental_se=2
    ... )
    >>> print(PreTest().fit(evidence).coef_, PreTest(critical_value=3).fit(evidence).coef_)
    5.0 9.0
    """

    def __init__(self, critical_value: float = 1.96) -> None:
        self.critical_value = critical_value

    def repair(self, evidence: Evidence) -> Values:
        critical_value = check_real("critical_value", self.critical_value, above=0)
        both = evidence.shared(_TwoEstimates)
        agree = np.abs(both.difference) <= critical_value * both.difference_se
        return np.where(agree, both.mean, evidence.experimental_coef)

    def tunable(self, m: float, k: float, bounds: Bounds) -> dict[str, tuple[float, float]]:
        return {"critical_value": (0.01, 40.0)}


class AdaptiveThreshold(Learner):
    """Armstrong, Kline and Sun's adaptive soft threshold.

    a = P + w · sign(M − ĉ) · max(|M − ĉ| − λs, 0), where P is the precision-weighted mean, w the
    weight of ĉ in it, and s the standard error of M − ĉ. So it pools while ĉ and M are close, and
    beyond that stays a fixed distance from M. λ minimises the worst ratio of its risk to that of an
    oracle who knows a bound on the bias. It depends only on the two standard errors, through
    `repairkit.learners.soft_threshold.adaptive_threshold`.

    References
    ----------
    Armstrong, Kline and Sun, "Adapting to Misspecification".

    Examples
    --------
    >>> from repairkit import Evidence
    >>> evidence = Evidence.from_summary(
    ...     observational_coef=10, observational_se=1, experimental_coef=5, experimental_se=2
    ... )
    >>> print(f"{AdaptiveThreshold().fit(evidence).coef_:.1f}")
    6.5
    """

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        both, reach = evidence.shared(_TwoEstimates), evidence.shared(_pooling_range)
        excess = both.difference - np.clip(both.difference, -reach, reach)
        coef: Values = both.mean + both.log_weight * excess
        return coef

    def derivative(self, evidence: Evidence) -> Values:
        both = evidence.shared(_TwoEstimates)
        pools = np.abs(both.difference) <= evidence.shared(_pooling_range)
        return np.where(pools, both.experiment_weight, 1.0)


def _pooling_range(evidence: Evidence) -> Values:
    both = evidence.shared(_TwoEstimates)
    log_gain = -np.log(np.maximum(both.experiment_weight, 1e-300))
    reach: Values = threshold_at_log_gain(log_gain) * both.difference_se
    return reach
