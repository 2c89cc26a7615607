"""A covariate with levels, whose effects are averaged in a population's proportions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column
from repairkit.tables.reading.design_columns import as_labels
from repairkit.tables.regression.specification import Indices
from repairkit.tables.standardising.arms import Arms
from repairkit.tables.standardising.dose_spread import LEAST_DOSES, steadied
from repairkit.validation import Array

#: An effect of its own needs this many units in each arm.
UNITS_PER_EFFECT = 10
#: The weight of a level that the population lacks. It is not 0, so that every level can be fitted.
_ABSENT = 1e-8
#: Where one arm has only such weights, a level's sum of squares may cancel to this share of itself.
_ROUNDING = 1e-12


class Grouping:
    """The levels of one covariate in a sample.

    A level with enough units in both arms gets an effect of its own. The others share one, and
    are weighted so that it is their average in the population.

    Attributes
    ----------
    has_both_arms : ndarray of bool
        For each level, whether it says anything about the effect.
    """

    def __init__(self, column: Column, arms: Arms) -> None:
        self.column, self._arms = column, arms
        self._units = arms.in_levels(column, UNITS_PER_EFFECT)
        self.has_both_arms = self._units.min(axis=1) > 0

    def codes_of(self, other: Column) -> NDArray[Any]:
        """Return another column's rows as these levels, or as ``n_levels`` if not comparable."""
        column = self.column
        if other is column and self.has_both_arms.all():
            return column.values
        # The code −1 of an unknown level picks the last entry.
        codes = np.append(np.where(self.has_both_arms, range(column.n_levels), -1), -1)
        codes[codes < 0] = column.n_levels
        if other is column:
            return np.asarray(codes[column.values])
        other = as_labels(other)
        return np.asarray(codes[match_levels(other, column)][other.values])

    def own_levels(self) -> Indices:
        """Return the levels that get an effect of their own, beside the one that the rest share."""
        fewest = self._units.min(axis=1)
        is_own = fewest >= UNITS_PER_EFFECT
        shared = self._units[self.has_both_arms & ~is_own]
        if not len(shared):
            return np.flatnonzero(is_own)[1:]
        if is_own.any() and shared.sum(axis=0).min() < UNITS_PER_EFFECT:
            is_own &= fewest > fewest[is_own].min()
        return np.flatnonzero(is_own)

    def balance(
        self, own_levels: Indices, shares: Array, doses: NDArray[Any], weights: Array | None
    ) -> Array | None:
        """Return the rows' weights, changed so that the shared effect has the given shares.

        Least squares weights a level's effect by the dose's sum of squares there.
        """
        is_shared = self.has_both_arms.copy()
        is_shared[own_levels] = False
        if is_shared.sum() < 2 or not shares[is_shared].any():
            return weights
        codes, centred = self.column.values, np.subtract(doses, doses[0], dtype=float)
        weighted = centred if weights is None else centred * weights
        totals = np.bincount(codes, weights)
        raw = np.bincount(codes, weighted * centred)
        squares = np.maximum(raw - np.bincount(codes, weighted) ** 2 / totals, _ROUNDING * raw)
        shares, squares = shares[is_shared], squares[is_shared]
        if self._arms.is_treated is None:
            draws = self._arms.draws(self.column, LEAST_DOSES)
            squares = steadied(squares, totals[is_shared], draws[is_shared])
        factors = np.ones(len(is_shared))
        factors[is_shared] = np.maximum(shares / shares.sum() * squares.sum() / squares, _ABSENT)
        if np.abs(factors - 1).max() <= 1e-9:
            return weights
        return np.asarray(factors[codes] if weights is None else factors[codes] * weights)

    def lacking_by_chance(self) -> float:
        """Return the share of units whose level would lack an arm if all had one chance."""
        sizes = self._units.sum(axis=1)
        chance = self._units[:, 1].sum() / sizes.sum()
        return float(sizes @ (chance**sizes + (1 - chance) ** sizes) / sizes.sum())


def match_levels(column: Column, target: Column) -> Indices:
    """Return the code in ``target`` of each of a column's labels, or −1."""
    exact = {label: code for code, label in enumerate(target.labels or ())}
    codes = [exact.get(label, -1) for label in column.labels or ()]
    if -1 in codes:
        loose = {key: code for code, key in enumerate(target.keys)}
        pairs = zip(codes, column.keys, strict=True)
        codes = [loose.get(key, -1) if code < 0 else code for code, key in pairs]
    return np.array(codes, dtype=np.intp)
