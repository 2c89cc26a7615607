"""Confidence intervals for the causal coefficient and for the realized gain."""

from typing import Any, NamedTuple

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.margins import experimental_margin
from repairkit.model.targets import gain
from repairkit.validation import Mask, Values, check_level
from repairkit.variance.channel import VarianceChannel, may_use_channel, screening_rate
from repairkit.variance.identity import CRITICAL_Z, FALSE_ALARM_RATE, identity_z


class Interval(NamedTuple):
    """The two ends of an interval: floats for one data set, arrays for many draws."""

    low: Values
    high: Values

    @property
    def width(self) -> Values:
        return self.high - self.low

    def covers(self, value: Values) -> Mask:
        """Return whether ``value`` lies inside, ends included."""
        return (self.low <= value) & (value <= self.high)

    def clip(self, value: Values) -> Values:
        """Return the point of the interval that is nearest to ``value``."""
        return np.minimum(np.maximum(value, self.low), self.high)


def experiment_interval(evidence: Evidence, error_rate: float) -> Interval:
    """Return the interval for θ from the experiment alone, valid under its way of sampling.

    It is the whole line if the evidence says that no interval can be trusted.
    """
    margin = np.inf if evidence.no_verdict_reason else experimental_margin(evidence, error_rate)
    below = above = margin
    if first_stage := evidence.study.first_stage:
        below, above = first_stage.reach(float(margin), float(evidence.experimental_se))
    return Interval(evidence.experimental_coef - below, evidence.experimental_coef + above)


def coef_interval(evidence: Evidence, level: float) -> Interval:
    """Return the default interval for θ."""
    return choose_interval(evidence, level)[0]


def choose_interval(evidence: Evidence, level: float) -> tuple[Interval, Mask]:
    """Return the default interval for θ, and whether it uses the variance channel.

    It does if the identity is declared, the channel is strong and the data do not reject it.
    """
    error_rate = 1 - check_level(level)
    alone = experiment_interval(evidence, error_rate)
    if evidence.no_verdict_reason or not may_use_channel(evidence):
        return alone, False
    channel = VarianceChannel(evidence, error_rate)
    if not channel.is_strong.any():
        return alone, False
    is_used = channel.is_strong & (np.abs(evidence.shared(identity_z)) <= CRITICAL_Z)
    if screening_rate(error_rate) < FALSE_ALARM_RATE:
        # The identity is often rejected falsely just when M is far off. Above the 95% level that
        # would use up the error rate, so the interval that stands in is wider.
        wider = experiment_interval(evidence, screening_rate(error_rate))
        alone = _select(channel.is_strong, wider, alone)
    return _select(is_used, channel.ends(), alone), is_used


def _select(condition: Mask, ends: tuple[Values, Values], other: Interval) -> Interval:
    return Interval(*(np.where(condition, *pair)[()] for pair in zip(ends, other, strict=True)))


def map_to_gain(thetas: Interval, reference: Values, coef: Values) -> Interval:
    """Return the gains that an interval for θ allows. G is linear in θ, so its ends suffice."""
    with np.errstate(invalid="ignore"):
        one, other = gain(thetas.low, reference, coef), gain(thetas.high, reference, coef)
    low, high, kept = np.minimum(one, other), np.maximum(one, other), coef == reference
    return _select(kept, (0.0, 0.0), Interval(low, high)) if np.any(kept) else Interval(low, high)


def verdict_of(gains: Interval, is_unchanged: Mask) -> Any:
    """Return what an interval for the gain shows: a string, or an array with one for each draw."""
    cases = [is_unchanged, gains.low > 0, gains.high < 0]
    verdict = np.select(cases, ["unchanged", "improved", "harmed"], "inconclusive")
    return verdict if verdict.ndim else verdict.item()


def gain_interval(evidence: Evidence, coef: Values, level: float) -> Interval:
    """Return an interval that covers the realized gain, however ``coef`` was chosen."""
    return map_to_gain(coef_interval(evidence, level), evidence.reference, coef)
