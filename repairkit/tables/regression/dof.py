"""Bell and McCaffrey's degrees of freedom for a jackknife variance.

Under independent noise of one size, the units' scores aᵀe have covariance Γ = D − BBᵀ, where D
holds each unit's aᵀa and B its projection of a on the regressors. The degrees of freedom are
(tr Γ)² / tr Γ². A row of large weight is no less noisy for it, so each unit's a is scaled by the
root of its rows' mean weight. Past `EXACT_UNITS`, tr DΓ stands for tr Γ²: it is never smaller, and
needs no B.
"""

import numpy as np
from scipy import sparse

from repairkit.tables.regression import jackknife
from repairkit.tables.regression.least_squares import LeastSquares
from repairkit.validation import Array


class BellMcCaffrey:
    """Collects the degrees of freedom over blocks of units."""

    def __init__(self, regression: LeastSquares) -> None:
        self._factors, self._weights = regression.factors, regression.weights
        self._is_exact = regression.sample.n_units <= jackknife.EXACT_UNITS
        self._trace = self._square_trace = 0.0
        self._dense: list[Array] = []
        self._levels: list[sparse.csr_array] = []

    def add(self, units: jackknife.Units) -> None:
        """Take in a block of units."""
        sums, solution = units.sums, units.solution
        variances, mean_weights = sums.variance, np.ones(1)
        if self._weights is not None:
            mean_weights = sums.weighted_square / np.where(sums.square > 0, sums.square, 1.0)
            variances = variances * mean_weights
        self._trace += variances.sum()
        if not (self._is_exact and solution):
            self._square_trace += float(variances @ sums.weighted_square)
            return
        self._square_trace += float(variances @ variances)
        scales = np.sqrt(mean_weights)[:, None]
        self._dense.append(solution.project().T * scales)
        if self._factors:
            codes, totals = self._factors.codes[solution.rows], self._factors.totals
            weights = 1.0 if self._weights is None else self._weights[solution.rows]
            edges = np.arange(len(codes)) if solution.starts is None else solution.starts
            edges = np.append(edges, len(codes))
            entries = solution.a * np.sqrt(weights / totals[codes])
            entries *= np.repeat(np.broadcast_to(scales[:, 0], len(variances)), np.diff(edges))
            levels = sparse.csr_array(
                (entries, codes, edges), shape=(len(variances), len(totals)), copy=True
            )
            levels.sum_duplicates()
            self._levels.append(levels)

    def dof(self) -> float:
        """Return the degrees of freedom, once every unit has been added."""
        off_diagonal = self._off_diagonal() if self._is_exact else 0.0
        return max(float(self._trace**2 / (self._square_trace + off_diagonal)), 1.0)

    def _off_diagonal(self) -> float:
        """Return the sum of the squares of BBᵀ off its diagonal."""
        dense = np.vstack(self._dense)
        total, diagonal = _squared_gram(dense), np.vecdot(dense, dense)
        if self._levels:
            levels = sparse.vstack(self._levels, format="csr")
            total += _squared_gram(levels) + 2 * np.square(levels.T @ dense).sum()
            diagonal += levels.power(2).sum(axis=1)
        return max(float(total - diagonal @ diagonal), 0.0)


def _squared_gram(matrix: Array | sparse.csr_array) -> float:
    rows, columns = matrix.shape
    gram = matrix @ matrix.T if rows < columns else matrix.T @ matrix
    entries = gram.ravel() if isinstance(gram, np.ndarray) else gram.data
    return float(entries @ entries)
