"""Products of the covariates along which a sample and a population differ.

If two covariates both shift, an effect that depends on them jointly shifts by more than the sum of
its parts. To second order, one product for each pair holds all of that excess. Two covariates may
also keep their own mixes, and go together differently.
"""

from collections.abc import Hashable
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from repairkit.tables.reading.column import Column
from repairkit.tables.regression import Term
from repairkit.tables.standardising.compared import MAX_SHIFTED, Compared
from repairkit.tables.standardising.interactions import pair_imbalances
from repairkit.validation import Array

#: How often a covariate that does not differ is taken to.
_FALSE_SHIFT_RATE = 5e-4
#: At most so many products stand for pairs that go together differently.
_MAX_JOINT = 6


#: A term, and a direction among its columns.
_Line: TypeAlias = tuple[Term, Array]


class _Shift(NamedTuple):
    """A term's χ² distance from the population, and the direction in which that one lies."""

    distance: float
    direction: Array


def find_products(compared: Compared, crossed: set[Hashable]) -> list[tuple[Column, Column]]:
    """Return each product on the sample's rows and on the population's: none, unless they differ.

    The ``crossed`` covariates need none with each other.
    """
    modifiers = compared.modifiers
    if len(modifiers) < 2 or all(term.column.name in crossed for term in modifiers):
        return []
    pairs = [*combinations(_shifted(compared), 2), *_joint(compared, crossed)]
    return [
        (
            _product((one, first), (other, second), at),
            _product((modifiers[one], first), (modifiers[other], second), at),
        )
        for at, ((one, first), (other, second)) in enumerate(pairs)
        if not {one.column.name, other.column.name} <= crossed
    ]


def _shifted(compared: Compared) -> list[_Line]:
    """Return the terms whose own mix differs, each with the direction in which it does."""
    shifts = {term: _shift(term, compared) for term in compared.modifiers}
    needed = special.chdtri([term.width for term in shifts], _FALSE_SHIFT_RATE) * compared.noise
    shifted = [at for at, least in zip(shifts, needed, strict=True) if shifts[at].distance > least]
    shifted.sort(key=lambda term: -shifts[term].distance)
    return [(term, shifts[term].direction) for term in shifted[:MAX_SHIFTED]]


def _shift(term: Term, compared: Compared) -> _Shift:
    span = compared.spans[term]
    if term.levels is None:
        spread = float(compared.variances[span.start]) ** 0.5 or np.inf
        return _Shift(float(compared.means[span.start] / spread) ** 2, np.array([1 / spread]))
    # The levels that have no effect of their own count as one more.
    own, wanted = (
        np.append(shares, 1 - shares.sum())
        for shares in (compared.means[span] + term.centres, term.centres)
    )
    ratios = wanted / np.maximum(own, compared.own_shares.min())
    return _Shift(float((wanted - own) @ (ratios - 1)), ratios[:-1] - ratios[-1])


def _joint(compared: Compared, crossed: set[Hashable]) -> list[tuple[_Line, _Line]]:
    """Return the pairs of columns whose covariance differs."""
    columns = np.hstack([compared.own - compared.means[:, None], compared.other])
    contrast = np.append(compared.own_shares, -compared.other_shares)
    scores = pair_imbalances(columns, contrast) * (contrast @ contrast / compared.noise)
    places = [(term, at) for term in compared.spans for at in range(term.width)]
    owners = np.array(
        [-1 if term.column.name in crossed else compared.spans[term].start for term, _ in places]
    )
    ones, others = np.nonzero(owners[:, None] < owners)
    excess = scores[ones, others] - compared.least_difference(len(ones))

    def line(place: int) -> _Line:
        term, at = places[place]
        return term, np.eye(term.width)[at]

    largest = np.argsort(-excess)[:_MAX_JOINT]
    return [(line(ones[at]), line(others[at])) for at in largest if excess[at] > 0]


def _along(term: Term, direction: Array) -> Array:
    """Return each row's position along a direction, from the population's centre."""
    if term.levels is None:
        return np.asarray(np.subtract(term.column.values, term.centres[0], dtype=float) * direction)
    # A population's rows may have one more code, for the levels that the sample lacks.
    positions = np.zeros(term.column.n_levels + 1)
    positions[term.levels] = direction
    return np.asarray((positions - direction @ term.centres)[term.column.values])


def _product(one: _Line, other: _Line, number: int) -> Column:
    first, second = one[0].column, other[0].column
    name = (first.name, "times", second.name, number)
    return Column(first.sample, name, _along(*one) * _along(*other))
