"""The usual ways to combine a log with an experiment, as yardsticks. None of them clips."""

from typing import NamedTuple

import numpy as np

from repairkit.learners.base import Learner
from repairkit.learners.soft_threshold import threshold_at_log_gain
from repairkit.model.bounds import Bounds, clip_size
from repairkit.model.evidence import Evidence
from repairkit.validation import Values, check_real


class _Pool(NamedTuple):
    """The two estimates side by side."""

    #: M − ĉ, and its standard error.
    shift: Values
    shift_se: Values
    #: se(ĉ)² / se(M)², which keeps its digits where the weight of ĉ rounds to 1.
    noise_ratio: Values
    #: ρ², the weight of ĉ in the precision-weighted mean.
    weight: Values
    mean: Values


def _pool(evidence: Evidence) -> _Pool:
    observational = evidence.observational_variance / evidence.m
    experimental = evidence.per_diagnostic(evidence.experimental_variance)
    ratio = observational / experimental
    weight = 1 / (1 + ratio)
    shift = evidence.experimental_coef - evidence.observational_coef
    mean = evidence.observational_coef + ratio * weight * shift
    return _Pool(shift, np.sqrt(observational + experimental), ratio, weight, mean)


def _or_reference(coef: Values, evidence: Evidence) -> Values:
    """Keep b where there is no experiment."""
    if isinstance(evidence.k, float) and evidence.k > 0:
        return coef
    return np.where(evidence.k > 0, coef, evidence.reference)


class NoRepair(Learner):
    """Keep the reference: a = b."""

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        return evidence.reference

    def derivative(self, evidence: Evidence) -> Values:
        return np.zeros(evidence.shape)


class Pooled(Learner):
    """The precision-weighted mean of ĉ and M. It is best with no bias, and keeps most of any."""

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        return _or_reference(evidence.shared(_pool).mean, evidence)

    def derivative(self, evidence: Evidence) -> Values:
        pool = evidence.shared(_pool)
        return pool.noise_ratio * pool.weight


class PreTest(Learner):
    """Test, then pool: the precision-weighted mean if ĉ and M agree, and else M.

    Parameters
    ----------
    critical_value : float, default=1.96
        They agree if they are within this many standard errors of each other.
    """

    def __init__(self, critical_value: float = 1.96) -> None:
        self.critical_value = critical_value

    def repair(self, evidence: Evidence) -> Values:
        critical_value = check_real("critical_value", self.critical_value, above=0)
        pool = evidence.shared(_pool)
        agree = np.abs(pool.shift) <= critical_value * pool.shift_se
        return _or_reference(np.where(agree, pool.mean, evidence.experimental_coef), evidence)

    def tunable(self, m: float, k: float, bounds: Bounds) -> dict[str, tuple[float, float]]:
        return {"critical_value": (0.01, 40.0)}


class AdaptiveThreshold(Learner):
    """Armstrong, Kline and Sun's adaptive soft threshold.

    It pools while ĉ and M are within λ standard errors, and beyond that stays a fixed distance
    from M. λ minimises the worst ratio of its risk to that of an oracle who knows a bound on the
    bias. It depends only on the two standard errors, through
    `repairkit.learners.soft_threshold.adaptive_threshold`.
    """

    continuous = True

    def repair(self, evidence: Evidence) -> Values:
        pool = evidence.shared(_pool)
        excess = pool.shift - clip_size(pool.shift, evidence.shared(_pooling_range))
        return _or_reference(pool.mean + pool.weight * excess, evidence)

    def derivative(self, evidence: Evidence) -> Values:
        pool = evidence.shared(_pool)
        pools = np.abs(pool.shift) <= evidence.shared(_pooling_range)
        return np.where(pools, pool.noise_ratio * pool.weight, 1.0)


def _pooling_range(evidence: Evidence) -> Values:
    pool = evidence.shared(_pool)
    log_gain = np.log1p(1 / np.maximum(pool.noise_ratio, 1e-300))
    return threshold_at_log_gain(log_gain) * pool.shift_se
