"""Bell and McCaffrey's degrees of freedom for a jackknife variance.

Under independent noise of one size, the units' scores aᵀe have covariance Γ = D − BBᵀ, where D
holds each unit's aᵀa and B its projection of a on the regressors. The degrees of freedom are
(tr Γ)² / tr Γ².
"""

import numpy as np
from scipy import sparse

from repairkit.tables.regression.jackknife import Units
from repairkit.tables.regression.least_squares import LeastSquares
from repairkit.validation import Array

#: Past this many units, tr DΓ stands for tr Γ². It is never smaller, and needs no B.
EXACT_UNITS = 5000


class BellMcCaffrey:
    """Collects the degrees of freedom over blocks of units."""

    def __init__(self, regression: LeastSquares, n_units: int) -> None:
        self._factors = regression.factors
        self._is_exact = n_units <= EXACT_UNITS
        self._trace = self._square_trace = 0.0
        self._dense: list[Array] = []
        self._levels: list[sparse.csr_array] = []

    def add(self, units: Units, variances: Array) -> None:
        """Take in a block, with the diagonal of Γ for its units."""
        weights = units.weights
        self._trace += variances.sum()
        if not self._is_exact:
            self._square_trace += float(variances @ units.total(weights * weights))
            return
        self._square_trace += float(variances @ variances)
        self._dense.append(units.project().T)
        if self._factors:
            codes, counts = self._factors.codes[units.rows], self._factors.counts
            starts = np.arange(len(codes)) if units.starts is None else units.starts
            levels = sparse.csr_array(
                (weights / np.sqrt(counts[codes]), codes, np.append(starts, len(codes))),
                shape=(len(starts), len(counts)),
                copy=True,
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
            diagonal += (levels * levels).sum(axis=1)
        return max(float(total - diagonal @ diagonal), 0.0)


def _squared_gram(matrix: Array | sparse.csr_array) -> float:
    rows, columns = matrix.shape
    gram = matrix @ matrix.T if rows < columns else matrix.T @ matrix
    return float((gram * gram).sum())
