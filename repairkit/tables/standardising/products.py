"""Products of the covariates along which a sample and a population differ.

If two covariates both shift, an effect that depends on them jointly shifts by more than the sum of
its parts. To second order, one product for each pair holds all of that excess.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression import Term
from repairkit.tables.standardising.bends import COMPARED_ROWS, MAX_SHIFTED
from repairkit.tables.standardising.population import Population
from repairkit.validation import Array

#: How often a covariate that does not differ is taken to. It matches the test for bends.
_FALSE_SHIFT_RATE = 5e-4


class _Shift(NamedTuple):
    """A term's χ² distance from the population, and the direction in which that one lies."""

    distance: float
    direction: Array


def find_products(
    sample: Sample, modifiers: dict[Term, Term], population: Population
) -> list[tuple[Column, Column]]:
    """Return each product on the sample's rows and on the population's: none, unless two differ."""
    if len(modifiers) < 2:
        return []
    rows = slice(None, None, sample.n_rows // COMPARED_ROWS + 1 | 1)
    weights = np.ones(len(sample.outcome.values[rows]))
    if sample.weights:
        weights *= sample.weights.values[rows]
    weights /= weights.sum()
    chance = weights @ weights + (1 / population.n_rows if population.sample else 0)
    shifts = {term: _shift(term, rows, weights) for term in modifiers}
    shifted = [
        term
        for term in sorted(shifts, key=lambda at: -shifts[at].distance)
        if shifts[term].distance > chance * special.chdtri(term.width, _FALSE_SHIFT_RATE)
    ][:MAX_SHIFTED]
    if len(shifted) < 2:
        return []
    own = _products({at: _along(at, shifts[at].direction) for at in shifted})
    others = _products(
        {modifiers[at]: _along(modifiers[at], shifts[at].direction) for at in shifted}
    )
    return list(zip(own, others, strict=True))


def _shift(term: Term, rows: slice, weights: Array) -> _Shift:
    values = term.column.values[rows]
    if term.levels is None:
        offsets = np.subtract(values, term.centres[0], dtype=float)
        mean = weights @ offsets
        spread = float(weights @ (offsets - mean) ** 2) ** 0.5 or np.inf
        return _Shift(float(mean / spread) ** 2, np.array([1 / spread]))
    # The levels that have no effect of their own count as one more.
    own = np.bincount(values, weights, term.column.n_levels)[term.levels]
    own, wanted = (np.append(shares, 1 - shares.sum()) for shares in (own, term.centres))
    ratios = wanted / np.maximum(own, weights.min())
    return _Shift(float((wanted - own) @ (ratios - 1)), ratios[:-1] - ratios[-1])


def _along(term: Term, direction: Array) -> Array:
    """Return each row's position along a direction, from the population's centre."""
    if term.levels is None:
        return np.asarray(np.subtract(term.column.values, term.centres[0], dtype=float) * direction)
    # A population's rows may have one more code, for the levels that the sample lacks.
    positions = np.zeros(term.column.n_levels + 1)
    positions[term.levels] = direction
    return np.asarray((positions - direction @ term.centres)[term.column.values])


def _products(positions: dict[Term, Array]) -> list[Column]:
    return [
        Column(first.column.sample, (first.column.name, "times", second.column.name), ours * theirs)
        for (first, ours), (second, theirs) in combinations(positions.items(), 2)
    ]
