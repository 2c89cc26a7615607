"""The estimate of the gain over many effects, and the shortest valid interval for it."""

from dataclasses import replace

import numpy as np

from repairkit.inference.estimated_errors import moderated
from repairkit.inference.intervals import Interval, gain_interval
from repairkit.inference.scheffe import reach
from repairkit.inference.stein import SteinTerms
from repairkit.inference.traces import VectorRule, has_estimated_errors, traces_of
from repairkit.model.evidence import Evidence
from repairkit.model.targets import gain
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Values, check_level

#: Stein's interval is cut to Scheffé's at this share of the error rate.
_SCHEFFE_SHARE = 0.2


class VectorGain:
    """The realized gain G = gᵀ(2θ − a − a₀), with g = W(a − a₀), of a repair a over a₀.

    G is linear in θ, so its plug-in value is off by 2gᵀ(M − θ). For a repair fixed beforehand
    that is Gaussian. For one that is continuous in M, Stein's identities give its mean and
    variance. For any other, Scheffé's bound holds.

    Parameters
    ----------
    evidence : VectorEvidence
    learner : Learner
        Fitted on that evidence.
    against : {"reference", "experiment"}
        Whether a₀ is b or M.
    """

    def __init__(
        self, evidence: VectorEvidence, learner: VectorRule, against: str = "reference"
    ) -> None:
        self._evidence, self._learner = evidence, learner
        self._moves_with_m = against == "experiment"
        pairs, coef = evidence.pairs, evidence.of_tested(learner.coef_)
        rival = pairs.experiment if self._moves_with_m else pairs.reference
        self._noise, self._importance = pairs.noise, pairs.importance
        self._direction = pairs.importance * (coef - rival)
        self._rival_gaps = pairs.experiment - rival
        self.is_unchanged = ~self._direction.any(axis=-1)
        self.plug_in: Values = gain(pairs.experiment, rival, coef) @ pairs.importance

    @property
    def _is_fixed(self) -> bool:
        return self._learner.prespecified and not self._moves_with_m

    def stein(self) -> SteinTerms:
        """Return the terms of Stein's estimate, which needs a continuous learner."""
        traces = traces_of(self._evidence, self._learner, self._moves_with_m)
        linear = self._noise.variance_along(self._direction)
        return SteinTerms(self.plug_in, linear, traces.trace, traces.square)

    def estimate(self, level: float) -> Values:
        """Return Stein's estimate, kept inside the interval, or else the plug-in value."""
        if not self._learner.continuous:
            return self.plug_in
        return self._scheffe(level).clip(self.stein().estimate)

    def interval(self, level: float) -> Interval:
        """Return the interval for the gain."""
        check_level(level)
        if self._evidence.no_verdict_reason:
            return _around(self.plug_in, np.where(self.is_unchanged, 0.0, np.inf)[()])
        bound = self._scheffe(level)
        if not self._has_stein_interval:
            return bound
        count = np.inf if self._is_fixed else self._noise.effective_count(self._importance)
        terms = self.stein()
        traces, dof = traces_of(self._evidence, self._learner, self._moves_with_m), self._dof(terms)
        margin = terms.margin(level, dof, count)
        if has_estimated_errors(self._noise) and not self._is_fixed:
            linear = moderated(self._noise).variance_along(self._direction)
            other = replace(terms, linear_variance=linear, trace_of_square=traces.moderated_square)
            margin = np.maximum(margin, other.margin(level, dof, count))
        centre = bound.clip(terms.estimate)
        ends = centre - margin - 2 * traces.above, centre + margin + 2 * traces.below
        return Interval(*map(bound.clip, ends))

    def least_share(self, gains: Interval, level: float) -> Values:
        """Return a lower limit for G as a share of the squared error of a₀, where G is positive.

        G's lower end and that error's upper end each fail half as often as ``level`` allows.
        """
        noise, importance, gaps = self._noise, self._importance, self._rival_gaps
        risk, count = noise.se**2 @ importance, noise.effective_count(importance)
        if self._moves_with_m:
            error = SteinTerms(risk, 0.0, 0.0, risk**2 / count / 2)
        else:
            error = SteinTerms(
                gaps**2 @ importance, noise.variance_along(importance * gaps), risk / 2, 0.0
            )
        most = np.maximum(error.interval(level, noise.dof.min(axis=-1), count).high, gains.low)
        least = np.full(self._evidence.shape, -np.inf)
        np.divide(gains.low, most, out=least, where=gains.low > 0)
        return least[()]

    @property
    def _has_stein_interval(self) -> bool:
        # With one effect, Scheffé's interval is the exact t interval.
        return self._learner.continuous and len(self._importance) > 1

    def _scheffe(self, level: float) -> Interval:
        error_rate = (1 - level) * (_SCHEFFE_SHARE if self._has_stein_interval else 1)
        return _around(self.plug_in, 2 * reach(self._noise, self._direction, error_rate)[()])

    def _dof(self, terms: SteinTerms) -> Values:
        """Return the harmonic mean of the degrees of freedom, by each effect's part in the error.

        Satterthwaite's sum would be too generous, as a learner leans on the errors that happened
        to come out small.
        """
        noise = self._noise
        if np.isinf(noise.dof).all():
            return np.inf
        stakes = (self._importance * noise.se**2) ** 2
        stakes = stakes / stakes.sum(axis=-1, keepdims=True)
        parts = (self._direction * noise.se) ** 2
        parts = parts + stakes * np.abs(terms.trace_of_square)[..., None]
        doubt = np.vecdot(parts, 1 / noise.dof)
        dof = np.full(np.shape(doubt), np.inf)
        np.divide(parts.sum(axis=-1), doubt, out=dof, where=doubt > 0)
        return dof[()]


def learner_gain_interval(evidence: Evidence, learner: VectorRule, level: float) -> Interval:
    """Return the interval for a fitted learner's gain over the reference, for any evidence."""
    if isinstance(evidence, VectorEvidence):
        return VectorGain(evidence, learner).interval(level)
    return gain_interval(evidence, learner.coef_, level)


def _around(centre: Values, margin: Values) -> Interval:
    return Interval(centre - margin, centre + margin)
