"""A regression's dense columns, built a block of rows at a time."""

import math

import numpy as np

from repairkit.tables.reading.column import Column
from repairkit.tables.regression.rounding import relative_rounding
from repairkit.tables.regression.specification import Rows, Specification, Term, spans_of
from repairkit.validation import Array

#: Up to this many levels, indicator columns are faster than absorbing a categorical.
_DENSE_LEVELS = 10
#: The share of a column's length that our own arithmetic can leave behind as rounding.
_ARITHMETIC = 1e-13


class DenseColumns:
    """The intercept, the covariates, dose × modifiers, the dose and the outcomes, in that order.

    A column of zeros may come first.

    Attributes
    ----------
    absorbed : list of Column
        The categoricals that have too many levels to be among them. They replace the intercept.
    n_covariates, n_controls, n_regressors, width : int
        How many columns there are up to the end of the covariates, of dose × modifiers, of the
        dose and of the outcomes.
    """

    def __init__(self, specification: Specification) -> None:
        covariates, dose = specification.covariates, specification.sample.randomised
        self._n_rows = specification.sample.n_rows
        self.absorbed = [column for column in covariates if column.n_levels > _DENSE_LEVELS]
        self._slopes = [term for term in specification.modifiers if term.levels is None]
        self._levels = [term for term in specification.modifiers if term.levels is not None]
        taken = {*self.absorbed, *(term.column for term in self._slopes)}
        others = [_whole_term(column) for column in covariates if column not in taken]
        self._responses = [_whole_term(at) for at in (dose, *specification.outcomes) if at]

        terms = [*self._slopes, *others, *specification.modifiers, *self._responses]
        used = (not self.absorbed) + sum(term.width for term in terms)
        # BLAS works on four columns at once, and is a third slower with three left over.
        self._padding = int(used % 4 == 3)
        self._start = self._padding + (not self.absorbed)
        self.n_covariates = self._start + len(self._slopes) + sum(term.width for term in others)
        self.n_controls = self.n_covariates + sum(term.width for term in specification.modifiers)
        self.n_regressors = self.n_controls + bool(dose)
        self.width = self.n_controls + len(self._responses)
        self._placed = [
            *spans_of([*self._slopes, *others], self._start),
            *spans_of([*self._levels, *self._responses], self.n_covariates + len(self._slopes)),
        ]

    @property
    def modifiers(self) -> list[Term]:
        """The modifiers, in the order of their columns."""
        return self._slopes + self._levels

    def load(self, rows: Rows) -> Array:
        """Return some rows, with shape (columns, rows)."""
        size = len(range(self._n_rows)[rows] if isinstance(rows, slice) else rows)
        block = np.empty((self.width, size))
        block[: self._padding], block[self._padding : self._start] = 0, 1
        for term, span in self._placed:
            term.load(rows, block[span])
        if self.n_controls > self.n_covariates:
            dose, products = block[self.n_controls], block[self.n_covariates : self.n_controls]
            n_slopes = len(self._slopes)
            np.multiply(block[self._start : self._start + n_slopes], dose, out=products[:n_slopes])
            products[n_slopes:] *= dose
        return block

    def rounding(self, lengths: Array) -> Array:
        """Return the length that rounding alone could give each column, given its whole length."""
        errors = np.zeros(self.width)
        for term, span in self._placed:
            if term.levels is None:
                size = math.hypot(term.centres[0] * self._n_rows**0.5, lengths[span.start])
                is_computed = span.start < self.n_covariates
                errors[span.start] = size * relative_rounding(term.column, is_computed=is_computed)
        if self.n_controls > self.n_covariates:
            # The relative errors of a product's two factors add up.
            shares = np.divide(errors, lengths, out=np.zeros(self.width), where=lengths > 0)
            inherited = np.full(self.n_controls - self.n_covariates, shares[self.n_controls])
            inherited[: len(self._slopes)] += shares[self._start :][: len(self._slopes)]
            products = slice(self.n_covariates, self.n_controls)
            errors[products] = inherited * lengths[products]
        return errors + _ARITHMETIC * lengths


def _whole_term(column: Column) -> Term:
    if column.labels is None:
        # Shifting by a value of the column is exact for nearby values, and zeroes a constant.
        return Term(column, np.array([column.typical_value()]))
    levels = np.arange(1, column.n_levels, dtype=column.values.dtype)
    return Term(column, np.zeros(len(levels)), levels)
