"""The interval for θ that joins the experiment with ĉ ± sqrt(V̂ − τ̂).

On each side of ĉ the two estimates of θ are independent, so each end of the interval is their
precision-weighted mean, less or plus its margin. The channel's error is skewed, so each end takes
the channel's precision from its confidence limit on that side. The side away from M is dropped
only if M rules it out.
"""

from typing import NamedTuple

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.model.margins import (
    experimental_margin,
    gap_margins,
    observational_margin,
    t_quantile,
)
from repairkit.validation import Values
from repairkit.variance.identity import FALSE_ALARM_RATE

#: The channel is strong if its forecast width is at most this share of the experiment's own.
_WORTHWHILE = 0.95
#: The width is forecast for an |h| this share of the way from its estimate to its lower limit.
#: With a larger share, only gaps that are high by chance counted as strong, and coverage fell.
_SHORTFALL = 0.25
_LARGEST = 1e300


class _End(NamedTuple):
    """One end of the interval for |h|, as a function of the experiment's estimate of |h|."""

    root: Values
    weight: Values
    margin: Values

    def mean(self, size: Values) -> Values:
        return size + self.weight * (self.root - size)


def may_use_channel(evidence: Evidence) -> bool:
    """Return whether the identity is declared and V̂ has a known law.

    An adaptive policy may stop when V̂ looks large or small, and then it has none.
    """
    is_declared = evidence.bounds.contamination is not None
    return is_declared and not evidence.adaptive and evidence.has_variances


def screening_rate(error_rate: float) -> float:
    """Return the part of the error rate that is spent on ruling out a sign of the bias."""
    return min(error_rate / 5, FALSE_ALARM_RATE)


class VarianceChannel:
    """The joint interval at one error rate.

    Attributes
    ----------
    is_strong : bool or ndarray
        Whether it promises to be shorter than the experiment's own. M plays no part in this.
    """

    def __init__(self, evidence: Evidence, error_rate: float) -> None:
        self._evidence = evidence
        self._screening = screening_rate(error_rate)
        # Two tenths of the error rate rule out a sign, and one pays for weights that are themselves
        # estimated. Above the 95% level, the identity check's false alarms take two more.
        self._rate = rate = error_rate * (0.7 if self._screening == FALSE_ALARM_RATE else 0.5)
        # With no experiment the margin is infinite. The cap keeps 0 times it from being NaN.
        noise = np.minimum(experimental_margin(evidence, rate) ** 2, _LARGEST)
        baseline = observational_margin(evidence, rate) ** 2
        below, above = gap_margins(evidence, rate)

        most = least = np.maximum(evidence.variance_gap, 0.0)
        outer_root = inner_root = np.sqrt(most)
        trust: Values = 1.0
        if contamination := evidence.bounds.contamination:
            least = np.maximum(most - contamination, 0.0)
            inner_root = np.sqrt(least)
            # Contamination leaves a range for |h|, which is widest at a gap of Δ. The channel is
            # of no use if any likely gap makes that range as wide as M's margin.
            worst = np.minimum(np.maximum(most - below, contamination), most + above)
            spread = np.sqrt(worst) - np.sqrt(np.maximum(worst - contamination, 0.0))
            trust = np.maximum(1 - spread * spread / noise, 0.0)
        outward = above / (outer_root + np.sqrt(most + above))
        lowest = np.sqrt(np.maximum(least - below, 0.0))
        chord = np.maximum(inner_root + lowest, 1e-9 * outward)
        self._inner_noise = (below / chord) ** 2 + baseline
        self._outer = _end(outer_root, outward * outward + baseline, noise, trust)
        # A gap that might be 0 sets no lower limit, however large it came out by chance.
        self._inner = _end(inner_root, self._inner_noise, noise, trust * (2 * lowest / chord))
        promise = self._outer.margin + self._inner.margin
        promise += self._outer.weight * (outer_root - inner_root)
        # If the gap is high by chance, |M − ĉ| is below its square root, and the end that gives
        # M more weight moves further, which changes the width.
        shortfall = _SHORTFALL * (inner_root - lowest)
        promise += (self._outer.weight - self._inner.weight) * shortfall
        self.is_strong = promise <= 2 * _WORTHWHILE * experimental_margin(evidence, error_rate)

    def centres(self) -> tuple[Values, Values]:
        """Return the estimates of θ that the two ends are built on, on the side of M."""
        origin = self._evidence.observational_coef
        shift = self._evidence.experimental_coef - origin
        size, side = np.abs(shift), np.copysign(1.0, shift)
        return origin + side * self._inner.mean(size), origin + side * self._outer.mean(size)

    def ends(self) -> tuple[Values, Values]:
        """Return the lower and upper ends."""
        evidence, outer, inner = self._evidence, self._outer, self._inner
        centre = evidence.observational_coef
        shift = evidence.experimental_coef - centre
        size = np.abs(shift)
        near, far = inner.mean(size) - inner.margin, outer.mean(size) + outer.margin

        reach = experimental_margin(evidence, self._screening)
        widening = (t_quantile(np.inf, self._screening) / t_quantile(np.inf, self._rate)) ** 2
        is_sign_open = (size + inner.root) ** 2 <= reach * reach + widening * self._inner_noise
        other_side = np.maximum(-outer.mean(-size) - outer.margin, size - reach)
        near = np.where(is_sign_open, np.minimum(np.maximum(near, 0.0), other_side), near)
        # The two ends weigh M differently, so they could cross when M and the gap disagree.
        near = np.minimum(near, far - 2 * outer.margin)
        side = np.copysign(1.0, shift)
        near, far = centre + side * near, centre + side * far
        return np.minimum(near, far), np.maximum(near, far)


def _end(root: Values, channel_noise: Values, noise: Values, trust: Values) -> _End:
    """Weigh the channel against M. Both noises are squared margins."""
    weight = trust * (noise / (noise + channel_noise))
    rest = 1 - weight
    return _End(root, weight, np.sqrt(weight * weight * channel_noise + rest * rest * noise))
