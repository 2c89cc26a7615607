"""A mixture of tilted states to draw from, and its fit to the losses that its draws showed."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from repairkit.model.evidence import Evidence
from repairkit.validation import Array, Values

# These constants are judgements. They change the cost, which `benchmarks.adaptive_risk` shows.
#: The shares kept for the true state, and for the events that the search found, in any fit.
_UNTILTED, _ANCHORED = 0.15, 0.1
#: A tilt that a fit gives less than this share is dropped, unless that would raise the variance by
#: this factor. It then alone reaches some event, which later draws would miss without a sign.
_LEAST_SHARE, _HARMLESS = 0.02, 1.5
#: Each figure proposes the tilts of so many of its heaviest draws.
_PROPOSED = 4
_FITTING_PASSES = 12
#: A fit treats a greater log likelihood ratio as this one, which keeps its sums finite.
_LARGEST_LOG_RATIO = 60.0


class SupportsTilts(Protocol):
    """What a policy's ``tilting`` returns. `repairkit.policies.tilting` explains each method."""

    @property
    def n_axes(self) -> int: ...

    @property
    def has_coins(self) -> bool: ...

    def landmarks(self) -> Array: ...

    def noiseless(self, points: Array) -> tuple[Evidence, Array]: ...

    def tilts_at(self, points: Array) -> Array: ...

    def draw(
        self, tilts: Array, counts: NDArray[np.intp], rng: np.random.Generator
    ) -> tuple[Evidence, Array, Values]: ...

    def coefficients(self, tilts: Array) -> Array: ...

    def best_tilts(self, statistics: Array) -> Array: ...


@dataclass(frozen=True)
class TiltMixture:
    """Tilts, one in each column, and the share of the draws that each gets.

    The first tilt is the true state, and the next ``n_anchors`` are events that the search found.
    """

    tilting: SupportsTilts
    tilts: Array
    shares: Array
    n_anchors: int

    def counts(self, size: int) -> NDArray[np.intp]:
        """Return each tilt's part of about ``size`` draws, which is at least one."""
        return np.maximum(np.rint(self.shares * size), 1).astype(np.intp)

    def log_weights(self, statistics: Array, counts: NDArray[np.intp]) -> Array:
        """Return the log of the true density over that of the whole mixture."""
        terms = self.tilting.coefficients(self.tilts) @ statistics
        largest = terms.max(axis=0)
        terms -= largest
        # Bounded, because exp is slow where it underflows.
        total = (counts / counts.sum()) @ np.exp(np.maximum(terms, -60, out=terms), out=terms)
        log_weights: Array = -largest - np.log(total)
        return log_weights

    def fitted(
        self, statistics: Array, log_weights: Array, errors: Array
    ) -> tuple["TiltMixture", float]:
        """Return the mixture of least variance, and how many times lower that variance is.

        ``errors`` has a row for each figure: what each draw added to its error, over what is
        allowed. The heaviest draws propose new tilts.
        """
        squares = errors * errors
        heaviest = np.argpartition(squares, -_PROPOSED, axis=1)[:, -_PROPOSED:]
        proposed = [statistics[:, np.unique(heaviest)], statistics @ np.maximum(errors, 0).T ** 2]
        with np.errstate(invalid="ignore"):
            tilts = np.hstack([self.tilts, self.tilting.best_tilts(np.hstack(proposed))])
        tilts = tilts[:, np.isfinite(tilts).all(axis=0)]
        log_ratios = self.tilting.coefficients(tilts) @ statistics + log_weights
        ratios = np.exp(np.clip(log_ratios, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))
        # A tilt's ratios must average 1. Where the draws say more, they flatter it.
        ratios /= np.maximum(ratios.mean(axis=1, keepdims=True), 1)
        kept, costs = np.zeros(tilts.shape[1]), squares.sum(axis=0)
        kept[0], kept[1 : self.n_anchors + 1] = _UNTILTED, _ANCHORED / max(self.n_anchors, 1)
        free = np.full(len(kept), (1 - kept.sum()) / len(kept))
        for _ in range(_FITTING_PASSES):
            # The variance is convex in the shares, and each grows with how much it would lower it.
            free *= ratios @ (costs / ((kept + free) @ ratios) ** 2) + 1e-300
            free *= (1 - kept.sum()) / free.sum()
        shares = _without_minor_tilts(kept, free, ratios, costs)
        gain = costs.sum() / ((costs / (shares @ ratios)).sum() + 1e-300)
        mixture = TiltMixture(
            self.tilting, tilts[:, shares > 0], shares[shares > 0], self.n_anchors
        )
        return mixture, float(gain)


def _without_minor_tilts(kept: Array, free: Array, ratios: Array, costs: Array) -> Array:
    """Return the shares, after dropping the small ones that the variance does not need."""
    shares = kept + free
    allowed = _HARMLESS * (costs / (shares @ ratios)).sum()
    for tilt in np.argsort(free)[: np.count_nonzero(free < _LEAST_SHARE)]:
        shares[tilt] = kept[tilt]
        if (costs / (shares @ ratios)).sum() > allowed:
            shares[tilt] += _LEAST_SHARE
    return shares / float(shares.sum())
