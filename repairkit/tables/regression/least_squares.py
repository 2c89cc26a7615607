"""Least squares in blocks of rows, so that the design matrix never exists as a whole."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import linalg

from repairkit.tables.reading.column import quote
from repairkit.tables.reading.sample import require_rows
from repairkit.tables.regression.factors import Factors
from repairkit.tables.regression.matrix import DenseColumns
from repairkit.tables.regression.specification import Indices, Rows, Specification, spans_of
from repairkit.validation import Array

#: A block of this many numbers stays in the processor's cache. Larger ones gained 2% at most.
_BLOCK_CELLS = 147456
#: The most numbers in a block's basis, which many categorical levels make tall.
_BASIS_CELLS = 2**20
#: Below this eigenvalue of the correlations, cross-products lose digits and QR takes over.
_WELL_CONDITIONED = 1e-5
#: If the categoricals leave less than this share of a column's squares, a second pass is needed.
_MOSTLY_ABSORBED = 1e-3
#: The treatment is refused if the covariates leave less than this share of its length.
_EXPLAINED = 1e-5
#: Each column gets this share of its rounding in a direction of its own, so that R is invertible.
_JITTER = 1e-6


class FittedRows:
    """Some rows of the fitted regression, each multiplied by the root of its weight.

    Attributes
    ----------
    responses : ndarray
        In its rows: the dose's residual on all other regressors, which is in proportion to each
        row's part in the coefficient; the dose's residual on the covariates alone; and each
        outcome's residual. Over the whole sample, each has length 1.
    leverage, basis_leverage : ndarray
        The diagonal of the hat matrix, and the part of it that is due to `basis`.
    weights : ndarray or None
        The rows' weights.
    """

    def __init__(self, regression: "LeastSquares", rows: Rows) -> None:
        self._factors, self._rows = regression.factors, rows
        self.weights = None if regression.weights is None else regression.weights[rows]
        variables = regression.transform @ regression.load(rows)
        self._dense: Array = variables[: regression.dense_rank]
        self.responses = variables[regression.dense_rank - 1 :]
        self.leverage = self.basis_leverage = np.einsum("ij,ij->j", self._dense, self._dense)
        if self._factors:
            weights = 1.0 if self.weights is None else self.weights
            if self._factors.n_further:
                self.basis_leverage += weights * self._factors.further_leverage(rows)
            totals = self._factors.totals[self._factors.codes[rows]]
            self.leverage = self.basis_leverage + weights / totals

    @cached_property
    def basis(self) -> Array:
        """Orthonormal regressors beside the absorbed levels, one in each row, the dose last."""
        if not (self._factors and self._factors.n_further):
            return self._dense
        further = self._factors.further_basis(self._rows)
        if self.weights is not None:
            further *= np.sqrt(self.weights)
        return np.vstack([further, self._dense])


class LeastSquares:
    """A solved regression.

    Attributes
    ----------
    coefs : ndarray of shape (outcomes,)
        The dose's coefficients; 0 in a sample at one dose.
    modifier_coefs : dict
        For each modifier, the coefficients of its columns, with shape (outcomes, width).
    lengths : ndarray
        The Euclidean length of each row of `FittedRows.responses`, before it was set to 1.
    residual_dof, dose_dof : int
        The rows less the rank of all regressors, and less that of the covariates.
    weights : ndarray or None
        The rows' weights, with mean 1.
    factors : Factors or None
        The categorical covariates that are absorbed.
    transform : ndarray
        The combinations of the loaded columns that `FittedRows` holds. The first ``dense_rank``
        are orthonormal regressors.
    block_rows, basis_width : int
        How many rows to ask of `block` at once, and how many regressors its basis has.
    """

    def __init__(self, specification: Specification) -> None:
        self.specification, self.sample = specification, specification.sample
        weights = specification.weights
        self.weights = None if weights is None else weights / weights.mean()
        self._columns = columns = DenseColumns(specification)
        self.factors = Factors(columns.absorbed, self.weights) if columns.absorbed else None
        self._effects: list[Array] = []
        width, further = columns.width, self.factors.n_further if self.factors else 0
        self.block_rows = max(min(_BLOCK_CELLS // width, _BASIS_CELLS // (further + 1)), 4 * width)
        self._solve(*self._compress())
        self.basis_width = further + self.dense_rank

    def slices(self, n_rows: int | None = None) -> Iterator[slice]:
        """Yield so many rows, by default all, a block at a time."""
        for start in range(0, n_rows or self.sample.n_rows, self.block_rows):
            yield slice(start, start + self.block_rows)

    def block(self, rows: Rows) -> FittedRows:
        """Return the regressors, residuals and leverages of some rows."""
        return FittedRows(self, rows)

    def responses(self, rows: slice) -> Array:
        """Return only `FittedRows.responses`, for any number of rows."""
        transform, span = self.transform[self.dense_rank - 1 :], range(self.sample.n_rows)[rows]
        parts = (span[part] for part in self.slices(len(span)))
        blocks = (self.load(slice(part.start, part.stop, part.step)) for part in parts)
        return np.concatenate([transform @ block for block in blocks], axis=1)

    def load(self, rows: Rows) -> Array:
        """Return the dense columns, free of the absorbed categoricals and weighted."""
        block = self._columns.load(rows)
        if self.factors and self._effects:
            self.factors.subtract(self._effects, rows, block)
        if self.weights is not None:
            block *= np.sqrt(self.weights[rows])
        return block

    def _cross_products(self) -> tuple[Array, Array]:
        """Fit what is left of the categoricals' effects, in one pass over the rows.

        Return the cross-products of the columns after that, and their sums of squares before it.
        """
        width, factors = self._columns.width, self.factors
        gram, sums = np.zeros((width, width)), factors.empty_sums(width) if factors else []
        for rows in self.slices():
            block = self.load(rows)
            gram += block @ block.T
            if factors:
                if self.weights is not None:
                    block *= np.sqrt(self.weights[rows])
                factors.add_sums(sums, rows, block)
        if not factors:
            return gram, gram.diagonal()
        effects, explained = factors.effects(sums)
        self._effects = list(map(np.add, self._effects, effects)) if self._effects else effects
        return gram - explained, gram.diagonal()

    def _compress(self) -> tuple[Array, Array, Array]:
        """Return a few rows with the cross-products of all, and two lengths for each column.

        The first is its length before the categoricals were taken out, and the second is the
        length that rounding alone could give it.
        """
        gram, squares = self._cross_products()
        if (gram.diagonal() < _MOSTLY_ABSORBED * squares).any():
            gram, _ = self._cross_products()
        lengths, spreads = np.sqrt(gram.diagonal().clip(0)), np.sqrt(squares)
        floors = self._columns.rounding(spreads)
        varies = lengths > floors
        gram = gram[varies][:, varies]
        # This has a Cholesky factor only if every eigenvalue of the correlations is large enough.
        if not linalg.lapack.dpotrf(gram - np.diag(_WELL_CONDITIONED * gram.diagonal()))[1]:
            root = linalg.lapack.dpotrf(gram)[0]
        else:
            root = np.empty((0, len(gram)))
            for block in map(self.load, self.slices()):
                stacked = np.hstack([root.T, block[varies]]).T
                root = linalg.qr(stacked, mode="raw", overwrite_a=True, check_finite=False)[1]
        compressed = np.zeros((len(root), len(varies)))
        compressed[:, varies] = root
        return compressed, spreads, floors

    def _solve(self, compressed: Array, spreads: Array, floors: Array) -> None:
        """Find the coefficients, and the combinations of loaded columns that `block` returns."""
        columns, dose = self._columns, self.sample.randomised
        identity = np.eye(columns.width)
        kept, controls = _orthonormal_controls(compressed, floors, columns.n_controls)
        n_covariates = int(kept.searchsorted(columns.n_covariates))
        self._count_rows(n_covariates, len(kept) + bool(dose))

        def residuals(of: Array, on: Array) -> Array:
            # The second step removes what nearly collinear columns let through the first.
            basis = compressed.dot(on.T)
            for _ in range(2):
                of = of - of.dot(compressed.T).dot(basis).dot(on)
            return of

        def length(combination: Array) -> float:
            return _norm(compressed.dot(combination))

        def is_rounding(combination: Array) -> bool:
            return length(combination) <= _norm(combination * floors)

        doses = np.zeros((2, columns.width))
        regressors = controls
        if dose:
            own = identity[columns.n_controls]
            doses[:] = residuals(own, controls), residuals(own, controls[:n_covariates])
            if is_rounding(doses[0]) or length(doses[0]) <= _EXPLAINED * (own @ spreads):
                raise dose.error(self._why_no_dose())
            regressors = np.concatenate([controls, doses[:1] / length(doses[0])])
        outcomes = residuals(identity[columns.n_regressors :], regressors)
        if is_rounding(outcomes[0]):
            varies = spreads[columns.n_regressors]
            cause = "is fitted exactly by the other columns" if varies else "is constant"
            outcome = self.specification.outcomes[0]
            raise outcome.error(f"{cause}, so there is no noise to measure errors by.")

        self.coefs = -outcomes[:, columns.n_controls] * bool(dose)
        slopes = -outcomes[:, columns.n_covariates :]
        self.modifier_coefs = {term: slopes[:, span] for term, span in spans_of(columns.modifiers)}
        responses = np.concatenate([doses, outcomes])
        self.lengths = np.array([length(response) for response in responses])
        responses /= np.where(self.lengths > 0, self.lengths, 1.0)[:, None]
        self.transform, self.dense_rank = np.concatenate([controls, responses]), len(controls) + 1

    def _count_rows(self, covariate_rank: int, dense_rank: int) -> None:
        sample, factors = self.sample, self.factors
        absorbed_rank = len(factors.totals) + factors.n_further if factors else 0
        self.dose_dof = sample.n_rows - absorbed_rank - covariate_rank
        self.residual_dof = sample.n_rows - absorbed_rank - dense_rank
        needed = absorbed_rank + dense_rank
        if self.residual_dof <= 0:
            # With fewer rows than columns the rank is capped, so the message counts columns.
            widths = (max(column.n_levels - 1, 1) for column in self.specification.covariates)
            needed = 1 + bool(sample.randomised) + sum(widths)
        columns = f", with {self._covariates()}," if self.specification.covariates else ""
        require_rows(sample.name, sample.n_rows, needed, sample.notes, columns)

    def _covariates(self) -> str:
        names = [column.name for column in self.specification.covariates]
        return f"the covariates {quote(names, 12)}"

    def _why_no_dose(self) -> str:
        if not self.specification.covariates:
            return "is constant but for rounding, so no effect can be measured."
        return f"is explained by {self._covariates()}, so its effect cannot be told from theirs."


def _norm(values: Array) -> float:
    return math.sqrt(values.dot(values))


def _orthonormal_controls(compressed: Array, floors: Array, count: int) -> tuple[Indices, Array]:
    """Return which of the first columns add to those before them, and what each adds.

    A column is redundant only if what it adds is within the rounding of the columns that explain
    it. What it adds is a combination of all columns, scaled so that its values have length 1.
    """
    kept = np.flatnonzero(compressed[:, :count].any(axis=0))
    while len(kept):
        # In units of each column's rounding, a combination is noise if its norm reaches 1.
        scaled = np.concatenate([compressed[:, kept] / floors[kept], _JITTER * np.eye(len(kept))])
        # LAPACK leaves its reflections below the diagonal.
        upper = linalg.lapack.dgeqrf(scaled)[0][: len(kept)]
        inverse = np.triu(linalg.lapack.dtrtri(upper)[0])
        is_real = np.einsum("ij,ij->j", inverse, inverse) < 1
        if is_real.all():
            break
        kept = np.delete(kept, is_real.argmin())
    combinations = np.zeros((len(kept), len(floors)))
    if len(kept):
        combinations[:, kept] = inverse.T / floors[kept]
    return kept, combinations
