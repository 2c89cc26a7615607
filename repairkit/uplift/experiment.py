"""The outcomes of a two-armed experiment, and how its rows were drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from repairkit.uplift.features import BLOCK_ROWS, Rows
from repairkit.validation import Array

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Experiment:
    """One entry for each row.

    Attributes
    ----------
    outcome, treated, chance : ndarray
        ``treated`` is 0 or 1, and ``chance`` is the chance that it is 1.
    shares : ndarray
        Each row's share of the population. Over the whole experiment they sum to 1.
    clusters : ndarray of int, or None
        Codes from 0, with none unused.
    """

    outcome: Array
    treated: Array
    chance: Array
    shares: Array
    clusters: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def units(self) -> NDArray[np.intp]:
        """The number of each row's independent unit: its cluster, or else itself."""
        return np.arange(len(self)) if self.clusters is None else self.clusters

    @property
    def n_units(self) -> int:
        """The number of independent units."""
        return int(self.units.max()) + 1

    @property
    def surprise(self) -> Array:
        """The treatment less its chance, which is unrelated to anything known beforehand."""
        return self.treated - self.chance

    def take(self, rows: Rows) -> Self:
        """Return some of the rows, with the shares that they had."""
        codes = self.clusters
        codes = None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
        columns = (self.outcome, self.treated, self.chance, self.shares)
        outcome, treated, chance, shares = (column[rows] for column in columns)
        return type(self)(outcome, treated, chance, shares, codes)

    def totals(self, values: Array) -> Array:
        """Return each unit's sum of the values times their shares, along the last axis."""
        if self.clusters is None:
            return values * self.shares
        members = sparse.csr_array((self.shares, self.clusters, np.arange(len(self) + 1)))
        return np.asarray(values @ members)

    def blocks(self) -> list[NDArray[np.intp]]:
        """Return the rows a few at a time, with clusters kept whole."""
        units = self.units
        order = np.argsort(units, kind="stable")
        cuts = np.searchsorted(units[order], units[order[::BLOCK_ROWS]])
        return np.split(order, np.unique(cuts)[1:])

    def folds(self, generator: np.random.Generator) -> list[NDArray[np.intp]]:
        """Return the rows of each of a few random folds, which keep clusters whole."""
        fold = generator.permutation(self.n_units)[self.units] % N_FOLDS
        return [np.flatnonzero(fold == at) for at in range(N_FOLDS)]

    def scores(self, baseline: Array, effects: Array) -> Array:
        """Return a value for each row whose mean is that row's true effect.

        That holds for any guesses of the outcome and of the effect that did not see the row.
        Good guesses make the values less noisy.
        """
        residuals = self.outcome - baseline - self.surprise * effects
        return effects + residuals * self.surprise / (self.chance * (1 - self.chance))
