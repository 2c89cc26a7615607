"""Categorical covariates, projected out without ever building their dummy columns."""

from itertools import accumulate, combinations

import numpy as np
from scipy import linalg

from repairkit.tables.reading.column import Column, quote
from repairkit.tables.regression.specification import Rows
from repairkit.validation import Array

#: Limits on the categoricals beside the largest: their levels, and those times the largest's.
MAX_FURTHER_LEVELS = 4000
MAX_CROSSED_LEVELS = 40_000_000
#: A level is redundant if the others leave less than this share of its weight.
_REDUNDANT = 1e-9


class Factors:
    """The span of the dummies of one or more categorical columns.

    The column with the most levels is absorbed: its levels' means are subtracted. What the others
    add to it has an orthonormal basis, whose rows are looked up by level.

    Attributes
    ----------
    codes, totals : ndarray
        The absorbed level of each row, and the weight of each level.
    n_further : int
        The dimension that the other columns add.
    """

    def __init__(self, columns: list[Column], weights: Array | None) -> None:
        absorbed, *self._further = sorted(columns, key=lambda column: -column.n_levels)
        self._absorbed, self._weights = absorbed, weights
        self.codes = absorbed.values
        self.totals = np.bincount(self.codes, weights)
        edges = [0, *accumulate(column.n_levels for column in self._further)]
        self._spans = list(map(slice, edges, edges[1:]))
        self._refuse_too_many(edges[-1])
        self._shares = np.empty((absorbed.n_levels, edges[-1]))
        for column, span in zip(self._further, self._spans, strict=True):
            np.divide(
                self._cross_table(absorbed, column), self.totals[:, None], out=self._shares[:, span]
            )
        self._loadings = self._orthonormalise() if self._further else np.empty((0, 0))
        self._mean_loadings = self._shares @ self._loadings
        self.n_further = self._loadings.shape[1]
        # A row's leverage is the squared length of a sum of table rows, so it expands into
        # products between levels, which can be looked up.
        self._level_products = self._loadings @ self._loadings.T
        self._mean_products = self._mean_loadings @ self._loadings.T
        self._mean_squares = np.vecdot(self._mean_loadings, self._mean_loadings)

    def empty_sums(self, width: int) -> list[Array]:
        """Return, for each categorical, zeros of shape (width, levels)."""
        return [np.zeros((width, by.n_levels)) for by in (self._absorbed, *self._further)]

    def add_sums(self, sums: list[Array], rows: Rows, block: Array) -> None:
        """Add a block of shape (columns, rows) to the sums of its levels."""
        for column, table in zip((self._absorbed, *self._further), sums, strict=True):
            codes = column.values[rows].astype(np.intp, copy=False)
            for totals, values in zip(table, block, strict=True):
                np.add.at(totals, codes, values)

    def effects(self, sums: list[Array]) -> tuple[list[Array], Array]:
        """Fit some columns on the dummies, given their weighted sums in each level.

        Returns
        -------
        effects : list of ndarray
            For each categorical, a table of shape (columns, levels).
        explained : ndarray
            The cross-products of the columns' fits.
        """
        means = sums[0] / self.totals
        further_sums = np.hstack([np.empty((len(means), 0)), *sums[1:]])
        coordinates = (further_sums - sums[0] @ self._shares) @ self._loadings
        further = coordinates @ self._loadings.T
        explained = means @ sums[0].T + coordinates @ coordinates.T
        means -= further @ self._shares.T
        return [means, *(further[:, span].copy() for span in self._spans)], explained

    def subtract(self, effects: list[Array], rows: Rows, block: Array) -> None:
        """Take the fitted effects off a block of shape (columns, rows), in place."""
        for column, table in zip((self._absorbed, *self._further), effects, strict=True):
            block -= table.take(column.values[rows], axis=1, mode="clip")

    def further_leverage(self, rows: Rows) -> Array:
        """Return the squared length of each row of `further_basis`."""
        codes = self.codes[rows]
        leverage: Array = self._mean_squares[codes]
        placed = zip(self._further, self._spans, strict=True)
        levels = [column.values[rows].astype(np.intp) + span.start for column, span in placed]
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
        counts = np.concatenate(
            [np.bincount(column.values, self._weights) for column in self._further]
        )
        gram = np.diag(counts.astype(float))
        placed = zip(self._further, self._spans, strict=True)
        for (one, one_span), (other, other_span) in combinations(placed, 2):
            gram[one_span, other_span] = self._cross_table(one, other)
        gram -= (self._shares.T * self.totals) @ self._shares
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

    def _cross_table(self, one: Column, other: Column) -> Array:
        cells = one.values.astype(np.intp) * other.n_levels + other.values
        totals = np.bincount(cells, self._weights, one.n_levels * other.n_levels)
        return np.asarray(totals, dtype=float).reshape(one.n_levels, -1)
