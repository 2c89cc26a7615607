"""Running sums of weighted losses, for weights of any size."""

import numpy as np

from repairkit.risk.ray_search import UNDERFLOW
from repairkit.risk.result import ratio_replicates, standard_error
from repairkit.validation import Array

#: Independent streams of draws. With fewer, a skewed estimate's error covers less often.
REPLICATES = 16
#: Above this relative error, a figure rests on its few heaviest draws.
_THIN = 0.3


class WeightedSums:
    """Each replicate's sum of weights, and of each figure's weighted losses.

    Attributes
    ----------
    log_units : ndarray
        For each figure, the log of the greatest weight of a loss. Its sums are in that unit.
    size : int
        The draws in each replicate.
    """

    def __init__(self, n_figures: int) -> None:
        self._losses, self._weights = np.zeros((n_figures, REPLICATES)), np.zeros(REPLICATES)
        self._peaks = np.full((n_figures, REPLICATES), -1e300)
        self.log_units: Array = self._peaks.max(axis=1)
        self.size = 0

    def add(self, losses: Array, log_weights: Array, replicates: slice) -> Array:
        """Add a batch whose replicates follow each other, and return its weighted losses."""
        peaks = self._peaks[:, replicates]
        log_terms = np.where(losses != 0, log_weights, -np.inf)
        np.maximum(peaks, log_terms.reshape(*peaks.shape, -1).max(axis=2), out=peaks)
        units = self._peaks.max(axis=1)
        self._losses *= np.exp(self.log_units - units)[:, None]
        self.log_units = units
        # Bounded, because exp is slow where it underflows.
        terms: Array = losses * np.exp(np.maximum(log_terms - units[:, None], -700))
        self._losses[:, replicates] += terms.reshape(*peaks.shape, -1).sum(axis=2)
        self._weights[replicates] += np.exp(log_weights).reshape(peaks.shape[1], -1).sum(axis=1)
        return terms

    def estimates(self, tails: list[int]) -> Array:
        """Return each figure's replicates. One that would underflow is 0, but for the ``tails``."""
        estimates = ratio_replicates(self._losses, self._weights)
        underflows = self.log_units < UNDERFLOW
        underflows[tails] = False
        estimates[underflows] = 0
        return estimates

    def least_error(self, row: int) -> float:
        """Return a floor for the error of a logarithm whose replicates differ by large factors.

        Their spread cannot show more than a factor of e. The truth lies above the heaviest draw by
        about the usual gap between such draws, and this is nearly two of those gaps.
        """
        sums, peaks = self._losses[row], np.sort(self._peaks[row])
        peaks = peaks[peaks > -1e300][-8:]
        if len(peaks) < 2 or standard_error(sums) < _THIN * sums.mean():
            return 0.0
        return float(1.75 * np.diff(peaks).mean())
