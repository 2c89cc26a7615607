"""The estimate of the gain over many effects, and the shortest valid interval for it."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from repairkit.inference.intervals import Interval, gain_interval
from repairkit.inference.jacobian import Jacobian
from repairkit.inference.scheffe import reach
from repairkit.inference.stein import SteinTerms
from repairkit.model.evidence import Evidence
from repairkit.model.noise import Noise
from repairkit.model.targets import gain
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array, Values, check_level

#: Stein's interval is cut to Scheffé's at this share of the error rate.
_SCHEFFE_SHARE = 0.2
#: The bias from estimated variances is about √d/dof standard errors. Below this it is ignored.
_LEAST_BIAS = 0.02


class VectorRule(Protocol):
    """What the gain's interval asks of a fitted learner."""

    continuous: bool
    prespecified: bool
    coef_: Values

    def jacobian(self, evidence: VectorEvidence) -> Jacobian: ...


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
    def method(self) -> str:
        """The name of the interval."""
        if self._is_fixed or len(self._importance) == 1:
            return "Student's t"
        return "second-order Stein" if self._learner.continuous else "Scheffe's bound"

    @property
    def _is_fixed(self) -> bool:
        return self._learner.prespecified and not self._moves_with_m

    def stein(self) -> SteinTerms:
        """Return the terms of Stein's estimate, which needs a continuous learner."""
        learner = self._learner
        traces = self._evidence.shared(_Traces(learner, id(learner.coef_), learner.coef_))
        trace, square = np.moveaxis(traces[..., int(self._moves_with_m), :], -1, 0)
        return SteinTerms(self.plug_in, self._noise.variance_along(self._direction), trace, square)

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
        margin = terms.margin(level, self._dof(terms), count)
        return Interval(*map(bound.clip, _around(bound.clip(terms.estimate), margin)))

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
        return np.divide(gains.low, most, out=least, where=gains.low > 0)[()]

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
        return np.divide(
            parts.sum(axis=-1), doubt, out=np.full_like(doubt, np.inf), where=doubt > 0
        )[()]


def learner_gain_interval(evidence: Evidence, learner: VectorRule, level: float) -> Interval:
    """Return the interval for a fitted learner's gain over the reference, for any evidence."""
    if isinstance(evidence, VectorEvidence):
        return VectorGain(evidence, learner).interval(level)
    return gain_interval(evidence, learner.coef_, level)


def _around(centre: Values, margin: Values) -> Interval:
    return Interval(centre - margin, centre + margin)


@dataclass(frozen=True)
class _Traces:
    """Computes tr S and tr S² against b and against M. It is also the key of one fit's result."""

    learner: VectorRule = field(compare=False)
    fit: int
    #: Kept alive, so that no later fit can have its id.
    coef: Values = field(compare=False)

    def __call__(self, evidence: VectorEvidence) -> Array:
        return evidence.in_blocks(self._of_block)

    def _of_block(self, evidence: VectorEvidence) -> Array:
        noise, importance = evidence.pairs.noise, evidence.pairs.importance
        slopes = self.learner.jacobian(evidence)
        excess = self._excess(evidence)
        traces = np.empty((*evidence.shape, 2, 2))
        for row, moves in enumerate((slopes, slopes.plus_identity(-1))):
            product = _times_covariance(moves.scale_rows(importance), noise)
            traces[..., row, 0] = product.trace() - excess
            traces[..., row, 1] = product.trace_of_square()
        return traces

    def _excess(self, evidence: VectorEvidence) -> Values:
        """Return the bias of tr S where the learner reads standard errors that were estimated.

        It is the covariance of an estimated variance with the slope that the learner gives its
        effect. Scaling alternate variances up and down by their own uncertainty measures that.
        """
        noise, importance = evidence.pairs.noise, evidence.pairs.importance
        if np.sqrt(len(importance)) / noise.dof.min() < _LEAST_BIAS:
            return 0.0
        ranks = np.argsort(np.argsort(importance * noise.se**2, axis=-1), axis=-1)
        change = (-1.0) ** ranks / np.sqrt(2 * (noise.dof + 2))

        def scaled_terms(sign: float) -> Array:
            se = evidence.with_tested(noise.se * (1 + sign * change), np.inf)
            slopes = self.learner.jacobian(evidence.replace(experimental_se=se, check_input=False))
            return _times_covariance(slopes, noise).full_diagonal()

        # What each change does to the other effects cancels only among many, and among few the
        # bias is slight.
        trust = (1 - 1 / noise.effective_count(importance)) ** 2
        return np.asarray(
            trust * np.vecdot(importance * change, scaled_terms(1) - scaled_terms(-1))
        )


def _times_covariance(matrix: Jacobian, noise: Noise) -> Jacobian:
    if noise.correlation is None:
        return matrix.scale_columns(noise.se**2)
    return Jacobian.of_matrix(matrix.dense() @ noise.matrix())
