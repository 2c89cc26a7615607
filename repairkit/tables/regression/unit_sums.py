"""The sums over each row or cluster from which every error of a regression follows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from repairkit.tables.regression.least_squares import LeastSquares
from repairkit.validation import Array

#: Stands in for a pseudo-inverse. A level that only one unit has makes I − H_gg singular, in a
#: direction where both w and e vanish.
RIDGE = 1e-11


class UnitSums(NamedTuple):
    """Sums over each unit's rows, in the notation of `jackknife`. Units are on the last axis."""

    #: aᵀe for each outcome, and its variance aᵀw under noise of one size.
    scores: Array
    variance: Array
    #: aᵀa, without and with the rows' weights.
    square: Array
    weighted_square: Array
    #: The rows' parts in the coefficient, their squares, and the unweighted residuals.
    part: Array
    part_square: Array
    residual: Array
    #: By how much the squared residuals of the outcome and of the dose exceed their expectation.
    noise_excess: Array
    dose_excess: Array

    def map(self, function: Callable[[Array], Array]) -> "UnitSums":
        """Apply a function to every field."""
        return UnitSums(*map(function, self))


def row_terms(
    regression: LeastSquares, responses: Array, freedom: Array, weights: Array | None, a: Array
) -> UnitSums:
    """Return what each row adds to its unit's sums. ``freedom`` is 1 less its leverage."""
    part, dose, residual = responses[:3]
    square = weighted_square = a * a
    variance, noise_squares, dose_squares = a * part, residual * residual, dose * dose
    dose_freedom = freedom + dose_squares
    if weights is not None:
        roots = np.sqrt(weights)
        part, residual, weighted_square = part * roots, residual / roots, square * weights
        freedom, dose_freedom = freedom * weights, dose_freedom * weights
    return UnitSums(
        scores=a * responses[2:],
        variance=variance,
        square=square,
        weighted_square=weighted_square,
        part=part,
        part_square=part * part,
        residual=residual,
        noise_excess=noise_squares - freedom * (1 / regression.residual_dof),
        dose_excess=dose_squares - dose_freedom * (1 / (regression.residual_dof + 1)),
    )


def freedom_of(leverage: Array) -> Array:
    """Return 1 less the leverage, kept above 0."""
    return np.maximum(1 - leverage, RIDGE)
