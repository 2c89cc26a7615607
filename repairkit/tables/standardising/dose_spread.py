"""Levels whose few doses fell too close together to divide by their variance.

Just above 0, the variance of d + 1 continuous doses has the density s^(d/2 − 1), whatever spread
they were drawn with. Levels down there can be weighted by its mean without favouring any kind.
"""

import numpy as np

from repairkit.tables.regression.specification import Indices
from repairkit.validation import Array

#: With fewer normal doses in a level, the inverse of their variance has no finite mean.
LEAST_DOSES = 4
#: Variances follow that density if Kolmogorov's statistic is below this, as 9 in 10 sets do.
_KOLMOGOROV = 1.22


def steadied(squares: Array, totals: Array, draws: Indices) -> Array:
    """Return each level's sum of squares of the dose, or its expectation if it is among the least.

    ``totals`` are the levels' weights. The least are half of those with few doses, or a quarter
    and so on, until they look like chance. Spreads that a design chose never do.
    """
    thin = np.flatnonzero(draws < LEAST_DOSES)
    thin = thin[np.argsort(squares[thin] / totals[thin])]
    least = thin[: max(len(thin) // 2, LEAST_DOSES)]
    while len(least) > 1 and not _look_like_chance(squares[least] / totals[least], draws[least]):
        least = least[: len(least) // 2]
    expected = totals[least] * (draws[least] - 1) / (draws[least] + 1)
    squares = squares.copy()
    squares[least] = expected * squares[least].sum() / (expected.sum() or 1)
    return squares


def _look_like_chance(variances: Array, draws: Indices) -> bool:
    count = len(variances)
    ranks = np.sort((variances / variances[-1]) ** ((draws - 1) / 2))
    return bool(np.abs(ranks - np.arange(1, count + 1) / count).max() < _KOLMOGOROV / count**0.5)
