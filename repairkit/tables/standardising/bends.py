"""Broken lines in the numeric covariates along which a sample and a population differ."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.standardising.covariates import exact_offsets
from repairkit.tables.standardising.population import Population
from repairkit.validation import Array

#: A covariate differs if its mean or its square's does by this many standard errors.
_DIFFERENT_Z = 3.5
#: At most so many covariates get bends or products, judged on so many rows of each table.
MAX_SHIFTED, COMPARED_ROWS = 4, 16384
#: The lines may bend at these quantiles of the population, with enough rows on both sides.
_KNOTS, _ROWS_BEYOND = (0.1, 0.35, 0.65, 0.9), 60


def find_bends(
    sample: Sample, slopes: list[Column], population: Population
) -> list[tuple[Column, Column]]:
    """Return each bend on the sample's rows and on the population's: none, unless they differ."""
    differing = []
    for column in slopes:
        own = _some(exact_offsets(column), sample.weights.values if sample.weights else None)
        other = _some(exact_offsets(population.columns[column.name], column), population.weights)
        if (z := _difference(own, other)) > _DIFFERENT_Z:
            differing.append((z, column, own, other))
    return [
        (
            _bend(exact_offsets(column), knot),
            _bend(exact_offsets(population.columns[column.name], column), knot),
        )
        for _, column, own, other in sorted(differing, key=lambda at: -at[0])[:MAX_SHIFTED]
        # The offset keeps a bend in whole numbers from being read as a code.
        for knot in np.unique(np.quantile(other, _KNOTS)) + 1e-3 * own.std()
        if _ROWS_BEYOND <= np.mean(own > knot) * sample.n_rows <= sample.n_rows - _ROWS_BEYOND
    ]


def _some(column: Column, weights: NDArray[Any] | None) -> Array:
    """Return evenly spaced values, where a row takes space in proportion to its weight."""
    rows = slice(None, None, len(column.values) // COMPARED_ROWS + 1)
    values = np.asarray(column.values[rows], dtype=float)
    if weights is None:
        return values
    ends = np.cumsum(weights[rows], dtype=float)
    middles = (np.arange(len(ends)) + 0.5) * ends[-1] / len(ends)
    return np.asarray(values[np.searchsorted(ends, middles)])


def _difference(own: Array, other: Array) -> float:
    """Return the larger z of the two sets' differences in mean and in mean square."""
    centre, largest = own.mean(), 0.0
    own, other = own - centre, other - centre
    for ours, theirs in ((own, other), (own * own, other * other)):
        if variance := ours.var() * (1 / len(ours) + 1 / len(theirs)):
            largest = max(largest, abs(ours.mean() - theirs.mean()) / variance**0.5)
    return largest


def _bend(column: Column, knot: float) -> Column:
    excess = np.maximum(np.subtract(column.values, knot, dtype=float), 0)
    return Column(column.sample, (column.name, knot), excess)
