"""Least squares in blocks of rows, so that the design matrix never exists as a whole."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import linalg

from repairkit.tables.reading.column import quote
from repairkit.tables.reading.sample import Sample, require_rows
from repairkit.tables.regression.factors import Factors, Rows
from repairkit.validation import Array

#: A block of this many numbers stays in the processor's cache.
_BLOCK_CELLS = 98304
#: The most numbers in a block's basis, which many categorical levels make tall.
_BASIS_CELLS = 2**20
#: Below this eigenvalue of the correlations, cross-products lose digits and QR takes over.
_WELL_CONDITIONED = 1e-5
#: A covariate is dropped if the others leave less than this share of its length.
_REDUNDANT = 1e-7
#: The treatment is refused if the covariates leave less than this share of its length.
_EXPLAINED = 1e-5
#: The share of a column's length that our own arithmetic can leave behind as rounding.
_ROUNDING = 1e-12
#: A column that was computed, such as a sum of shares, may be off by this many float spacings.
_COMPUTED_SPACINGS = 32


class FittedRows:
    """Some rows of the fitted regression. Over all rows, each variable has length 1.

    Attributes
    ----------
    dose, residual : ndarray
        The treatment's residual on the covariates, and the outcome's on everything.
    leverage : ndarray
        The diagonal of the hat matrix.
    """

    def __init__(self, variables: Array, factors: Factors | None, rows: Rows) -> None:
        self._numeric, self._factors, self._rows = variables[:-1], factors, rows
        self.dose, self.residual = variables[-2:]
        self.leverage = np.einsum("ij,ij->j", self._numeric, self._numeric)
        if factors:
            self.leverage += factors.leverage(rows)

    @cached_property
    def basis(self) -> Array:
        """Orthonormal regressors beside the absorbed levels, one in each row, with `dose` last."""
        if self._factors and self._factors.n_further:
            return np.vstack([self._factors.further_basis(self._rows), self._numeric])
        return self._numeric


class LeastSquares:
    """The regression of a sample's outcome on its treatment, an intercept and its covariates.

    Attributes
    ----------
    coef : float
        The treatment's coefficient; 0 in a sample at one dose.
    dose_length, residual_length : float
        The Euclidean lengths of the treatment's residual on the covariates, and of the outcome's
        on everything.
    residual_dof : int
        The rows less the rank.
    factors : Factors or None
        The categorical covariates.
    block_rows, basis_width : int
        How many rows to ask of `block` at once, and how many regressors its basis has.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        categorical = [column for column in sample.covariates if column.n_levels > 1]
        numeric = [column for column in sample.covariates if column.labels is None]
        numeric += [column for column in (sample.treatment, sample.outcome) if column]
        self._columns = [column.values for column in numeric]
        # Shifting by a value of the column is exact for nearby values, and zeroes a constant.
        self._shifts = np.array([column.typical_value() for column in numeric])
        self.factors = Factors(categorical) if categorical else None
        explained = np.zeros(len(numeric))
        if self.factors:
            self._effects, explained = self.factors.effects(self._columns, self._shifts)
        else:
            self._columns.insert(0, np.broadcast_to(1.0, sample.n_rows))
            self._shifts, explained = np.append(0.0, self._shifts), np.append(0.0, explained)
        width, further = len(self._columns), self.factors.n_further if self.factors else 0
        self._n_controls = width - (2 if sample.treatment else 1)
        self.block_rows = max(min(_BLOCK_CELLS // width, _BASIS_CELLS // (further + 1)), 4 * width)
        self._solve(*self._compress(explained))
        self.basis_width = further + len(self._transform) - 1

    def slices(self, n_rows: int | None = None) -> Iterator[slice]:
        """Yield so many rows, by default all, a block at a time."""
        for start in range(0, n_rows or self.sample.n_rows, self.block_rows):
            yield slice(start, start + self.block_rows)

    def block(self, rows: Rows) -> FittedRows:
        """Return the regressors, residuals and leverages of some rows."""
        return FittedRows(self._transform @ self._load(rows), self.factors, rows)

    def _load(self, rows: Rows) -> Array:
        """Return the numeric columns, shifted and free of the categoricals."""
        block = np.empty((len(self._columns), len(self._columns[0][rows])))
        for out, values, shift in zip(block, self._columns, self._shifts, strict=True):
            np.subtract(values[rows], shift, out=out, dtype=float)
        if self.factors:
            self.factors.subtract(self._effects, rows, block)
        return block

    def _compress(self, explained: Array) -> tuple[Array, Array, Array]:
        """Return a few rows with the cross-products of all, and two lengths for each column.

        The first is its length before the categoricals were taken out, and the second is the
        length that rounding alone could give it.
        """
        gram = np.zeros((len(self._columns),) * 2)
        for block in map(self._load, self.slices()):
            gram += block @ block.T
        lengths, spreads = np.sqrt(gram.diagonal()), np.sqrt(gram.diagonal() + explained)
        spacing = np.finfo(float).eps * np.abs(self._shifts) * self.sample.n_rows**0.5
        floors = _ROUNDING * spreads + 2 * spacing
        floors[: self._n_controls] += _COMPUTED_SPACINGS * spacing[: self._n_controls]
        varies = lengths > floors
        scale = lengths[varies]
        strengths, directions = np.linalg.eigh(gram[varies][:, varies] / scale / scale[:, None])
        if (strengths > _WELL_CONDITIONED).all():
            root = (directions * np.sqrt(strengths)).T * scale
        else:
            root = np.empty((0, len(scale)))
            for block in map(self._load, self.slices()):
                stacked = np.hstack([root.T, block[varies]]).T
                root = linalg.qr(stacked, mode="raw", overwrite_a=True, check_finite=False)[1]
        compressed = np.zeros((len(root), len(gram)))
        compressed[:, varies] = root
        return compressed, spreads, floors

    def _solve(self, compressed: Array, spreads: Array, floors: Array) -> None:
        """Find the combinations of the loaded columns that `block` returns."""
        sample, identity = self.sample, np.eye(compressed.shape[1])
        n_controls = self._n_controls
        lengths = np.linalg.norm(compressed[:, :n_controls], axis=0)
        controls = identity[:n_controls][lengths > 0] / lengths[lengths > 0, None]
        _, sizes, directions = np.linalg.svd(compressed @ controls.T, full_matrices=False)
        controls = directions[sizes > _REDUNDANT] @ controls / sizes[sizes > _REDUNDANT, None]
        self._count_rows(len(controls) + bool(sample.treatment))

        basis = controls @ compressed.T
        dose, residual = np.zeros(len(identity)), identity[-1]
        residual = residual - basis @ compressed[:, -1] @ controls
        self.coef, self.dose_length = 0.0, 0.0
        if sample.treatment:
            dose = identity[-2] - basis @ compressed[:, -2] @ controls
            self.dose_length = float(np.linalg.norm(compressed @ dose))
            if self.dose_length <= _EXPLAINED * spreads[-2] + floors[-2]:
                raise sample.treatment.error(self._why_no_dose())
            dose /= self.dose_length
            projection = float((compressed @ dose) @ (compressed @ residual))
            self.coef, residual = projection / self.dose_length, residual - projection * dose
        self.residual_length = float(np.linalg.norm(compressed @ residual))
        if self.residual_length <= floors[-1]:
            cause = "is fitted exactly by the other columns" if spreads[-1] else "is constant"
            raise sample.outcome.error(f"{cause}, so there is no noise to measure errors by.")
        self._transform = np.vstack([controls, dose, residual / self.residual_length])

    def _count_rows(self, numeric_rank: int) -> None:
        sample, factors = self.sample, self.factors
        rank = numeric_rank + (len(factors.counts) + factors.n_further if factors else 0)
        self.residual_dof = sample.n_rows - rank
        # With fewer rows than columns the rank is capped, so the message counts columns.
        needed = rank if self.residual_dof > 0 else self._nominal_rank()
        columns = f", with {self._covariates()},"
        require_rows(sample.name, sample.n_rows, needed, sample.notes, columns)

    def _nominal_rank(self) -> int:
        widths = (max(column.n_levels - 1, 1) for column in self.sample.covariates)
        return 1 + bool(self.sample.treatment) + sum(widths)

    def _covariates(self) -> str:
        return f"the covariates {quote([column.name for column in self.sample.covariates], 12)}"

    def _why_no_dose(self) -> str:
        if not self.sample.covariates:
            return "is constant but for rounding, so no effect can be measured."
        return f"is explained by {self._covariates()}, so its effect cannot be told from theirs."
