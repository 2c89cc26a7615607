"""Categorical covariates, projected out without ever building their dummy columns."""

from itertools import accumulate, combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from repairkit.tables.reading.column import Column, quote
from repairkit.validation import Array

Rows: TypeAlias = slice | NDArray[np.intp]

#: Limits on the categoricals beside the largest: their levels, and those times the largest's.
MAX_FURTHER_LEVELS = 4000
MAX_CROSSED_LEVELS = 40_000_000
_REDUNDANT = 1e-9
_SUM_ROWS = 65536


class Factors:
    """The span of the dummies of one or more categorical columns.

    The column with the most levels is absorbed: its levels' means are subtracted. What the others
    add to it has an orthonormal basis, whose rows are looked up by level.

    Attributes
    ----------
    codes, counts : ndarray
        The absorbed level of each row, and the number of rows of each level.
    n_further : int
        The dimension that the other columns add.
    """

    def __init__(self, columns: list[Column]) -> None:
        absorbed, *self._further = sorted(columns, key=lambda column: -column.n_levels)
        self._absorbed = absorbed
        self.codes = absorbed.values
        self.counts = np.bincount(self.codes)
        edges = [0, *accumulate(column.n_levels for column in self._further)]
        self._spans = list(map(slice, edges, edges[1:]))
        self._refuse_too_many(edges[-1])
        self._shares = np.empty((absorbed.n_levels, edges[-1]))
        for column, span in zip(self._further, self._spans, strict=True):
            np.divide(
                _cross_table(absorbed, column), self.counts[:, None], out=self._shares[:, span]
            )
        self._loadings = self._orthonormalise() if self._further else np.empty((0, 0))
        self._mean_loadings = self._shares @ self._loadings
        self.n_further = self._loadings.shape[1]
        # A row's leverage is the squared length of a sum of table rows, so it expands into
        # products between levels, which can be looked up.
        self._level_products = self._loadings @ self._loadings.T
        self._mean_products = self._mean_loadings @ self._loadings.T
        self._own_leverage = 1 / self.counts + np.vecdot(self._mean_loadings, self._mean_loadings)

    def effects(self, columns: list[NDArray[Any]], shifts: Array) -> tuple[list[Array], Array]:
        """Fit each shifted column on the dummies.

        Returns
        -------
        effects : list of ndarray
            For each categorical, a table of shape (columns, levels).
        explained : ndarray
            The sum of squares of each column's fit.
        """
        sums = [_level_sums(by, columns, shifts) for by in (self._absorbed, *self._further)]
        means = sums[0] / self.counts
        further_sums = np.hstack([np.empty((len(columns), 0)), *sums[1:]])
        coordinates = (further_sums - sums[0] @ self._shares) @ self._loadings
        further = coordinates @ self._loadings.T
        explained = np.vecdot(means, sums[0]) + np.vecdot(coordinates, coordinates)
        means -= further @ self._shares.T
        return [means, *(further[:, span].copy() for span in self._spans)], explained

    def subtract(self, effects: list[Array], rows: Rows, block: Array) -> None:
        """Take the fitted effects off a block of shape (columns, rows), in place."""
        for column, table in zip((self._absorbed, *self._further), effects, strict=True):
            block -= table.take(column.values[rows], axis=1)

    def leverage(self, rows: Rows) -> Array:
        """Return the diagonal of the dummies' hat matrix."""
        codes = self.codes[rows]
        leverage: Array = self._own_leverage[codes]
        placed = zip(self._further, self._spans, strict=True)
        levels = [column.values[rows] + span.start for column, span in placed]
        for one in levels:
            leverage += self._level_products[one, one] - 2 * self._mean_products[codes, one]
        for one, other in combinations(levels, 2):
            leverage += 2 * self._level_products[one, other]
        return leverage

    def further_basis(self, rows: Rows) -> Array:
        """Return the basis of what the other columns add, with shape (n_further, rows)."""
        basis: Array = self._mean_loadings[self.codes[rows]]
        np.negative(basis, out=basis)
        for column, span in zip(self._further, self._spans, strict=True):
            basis += self._loadings[span][column.values[rows]]
        return basis.T

    def _orthonormalise(self) -> Array:
        counts = np.concatenate([np.bincount(column.values) for column in self._further])
        gram = np.diag(counts.astype(float))
        placed = zip(self._further, self._spans, strict=True)
        for (one, one_span), (other, other_span) in combinations(placed, 2):
            gram[one_span, other_span] = _cross_table(one, other)
        gram -= (self._shares.T * self.counts) @ self._shares
        scale = counts**-0.5
        # Pivoted Cholesky reads the upper triangle, and leaves the redundant levels to the end.
        root, pivots, rank, _ = linalg.lapack.dpstrf(gram * scale * scale[:, None], tol=_REDUNDANT)
        rank = int(np.sum(root.diagonal()[:rank] ** 2 > _REDUNDANT))
        loadings = np.zeros((len(counts), rank))
        if rank:
            loadings[pivots[:rank] - 1] = linalg.solve_triangular(root[:rank, :rank], np.eye(rank))
        scaled: Array = loadings * scale[:, None]
        return scaled

    def _refuse_too_many(self, further_levels: int) -> None:
        absorbed = self._absorbed
        limit = min(MAX_FURTHER_LEVELS, MAX_CROSSED_LEVELS // absorbed.n_levels)
        if further_levels > limit:
            raise absorbed.error(
                f"has {absorbed.n_levels:,} levels, so the other categorical covariates "
                f"({quote([column.name for column in self._further])}) may have {limit:,} in all; "
                f"got {further_levels:,}. Merge rare levels, or leave a column out."
            )


def _cross_table(one: Column, other: Column) -> NDArray[np.intp]:
    cells = one.values * other.n_levels + other.values
    return np.bincount(cells, minlength=one.n_levels * other.n_levels).reshape(one.n_levels, -1)


def _level_sums(by: Column, columns: list[NDArray[Any]], shifts: Array) -> Array:
    sums = np.zeros((len(columns), by.n_levels))
    step = max(_SUM_ROWS, by.n_levels)
    for start in range(0, len(by.values), step):
        rows = slice(start, start + step)
        for total, values, shift in zip(sums, columns, shifts, strict=True):
            shifted = np.subtract(values[rows], shift, dtype=float)
            total += np.bincount(by.values[rows], shifted, by.n_levels)
    return sums
