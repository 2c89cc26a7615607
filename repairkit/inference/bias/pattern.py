"""The parts of the bias that one data set leaves little doubt about."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from repairkit.inference.bias.posterior import posterior_of
from repairkit.inference.bias.terms import Terms
from repairkit.inference.scheffe import simultaneous_quantile
from repairkit.model.vector_evidence import VectorEvidence
from repairkit.validation import Array

#: A part is reported if its posterior chance is this high. An outlier's is lower, since wide
#: Gaussian scatter always keeps some chance of explaining it.
_SURE, _SURE_OF_OUTLIER = 0.95, 0.8
#: The chance that a right reference is said to be off for any single effect.
_FALSE_ALARM_RATE = 0.01
#: A simpler line stands for the fitted one if it misses by no more than this share of its size,
#: and the data cannot tell the two apart.
_CLOSE = 0.3
#: A line or a bend counts if it is this many standard errors from zero.
_LEAST_ERRORS = 2.0


@dataclass(frozen=True)
class Pattern:
    """θ ≈ shift + factor·b, and what is left over.

    Attributes
    ----------
    shift, factor : float
        Exactly 0 and 1 where the data do not call for them.
    bends : bool
        Whether the bias is clearly not a straight line in b.
    features, outliers : ndarray of int
        The positions of the features that explain some bias, and of the effects that are far off.
    misses : ndarray of int
        The positions of the effects whose own estimates rule out the reference, pattern or none.
    scatter : float
        The typical size of the remaining bias: 0 if there may be none, and infinite if it dwarfs
        every pattern.
    """

    shift: float
    factor: float
    bends: bool
    features: np.typing.NDArray[np.intp]
    outliers: np.typing.NDArray[np.intp]
    misses: np.typing.NDArray[np.intp]
    scatter: float


def find_pattern(evidence: VectorEvidence) -> Pattern:
    """Return the pattern of the reference's bias."""
    posterior, pairs = evidence.shared(posterior_of), evidence.pairs
    scattered, sparse, robust, _ = posterior.weights
    unit, coef = posterior.unit.item(), posterior.coef()
    by_prior = scattered @ posterior.trend.prior_weights
    has_trend = by_prior[posterior.multiples.any(axis=1)].sum() + robust.sum() > _SURE
    spreads = np.sqrt(posterior.typical_scatters())
    weights = posterior.trend_weights()
    errors = np.sqrt(weights @ np.linalg.diagonal(posterior.trend.coef_covariances()))

    fitted = coef[Terms.SHIFT] * unit, coef[Terms.SLOPE]
    line = fitted[0] + fitted[1] * pairs.reference
    noise = pairs.noise.se**2 + (unit * weights @ spreads) ** 2
    shift, slope = 0.0, 0.0
    if has_trend and np.sum(line**2 / noise) > _LEAST_ERRORS**2:
        shift, slope = _simplest(line, noise, pairs.reference, *fitted)
    is_far = sparse @ posterior.sparse.is_far + robust @ posterior.robust.is_far
    # Features may stand in for each other, so they are judged together and the largest named.
    has_features = posterior.multiples[:, Terms.FEATURES].any(axis=1)
    sizes = np.abs(coef[Terms.FEATURES])
    explains = (weights @ posterior.trend.prior_weights)[has_features].sum() > _SURE
    # The widest prior holds the features, and may have won for its shift or slope alone.
    terms = posterior.terms_of(pairs.reference, pairs.features)[Terms.FEATURES]
    explained = np.sum((unit * coef[Terms.FEATURES] @ terms) ** 2 / noise)
    explains &= explained > special.chdtri(max(len(terms), 1), 1 - _SURE)
    total = pairs.noise.plus_independent(pairs.reference_se)
    scatter = 0.0
    if scattered[spreads > 0].sum() > _SURE:
        # The prior's sizes of scatter are far apart, so the size that is named is measured.
        trend = posterior.predict(pairs.reference, pairs.features) if has_trend else pairs.reference
        excess = np.average((pairs.experiment - trend) ** 2 - total.se**2, weights=1 / noise)
        scatter = np.sqrt(max(excess, 0.0))
    margins = simultaneous_quantile(total, _FALSE_ALARM_RATE) * total.se
    tested = np.flatnonzero(evidence.is_tested)
    return Pattern(
        shift=shift,
        factor=1 + slope,
        bends=bool(has_trend and abs(coef[Terms.BEND]) > _LEAST_ERRORS * errors[Terms.BEND]),
        features=np.flatnonzero(explains & (sizes > sizes.max(initial=0) / 2)),
        outliers=tested[is_far > _SURE_OF_OUTLIER],
        misses=tested[np.abs(pairs.experiment - pairs.reference) > margins],
        scatter=np.inf if np.all(posterior.has_no_pattern) else scatter,
    )


def _simplest(
    line: Array, noise: Array, reference: Array, shift: float, slope: float
) -> tuple[float, float]:
    """Return a pure shift or a pure slope if one is close to the line, and else the line."""
    through_zero = float(line @ reference / (reference @ reference)) if reference.any() else 0.0
    misses = {
        (alone, times): (line - alone - times * reference) ** 2
        for alone, times in ((line.mean(), 0.0), (0.0, through_zero))
    }
    best = min(misses, key=lambda form: float(misses[form].sum()))
    is_close = misses[best].sum() <= _CLOSE**2 * (line @ line)
    return best if is_close and np.sum(misses[best] / noise) <= _LEAST_ERRORS**2 else (shift, slope)
