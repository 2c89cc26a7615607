"""What a regression holds: its outcomes, its dose, its terms and its weights."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column
from repairkit.tables.reading.sample import Sample
from repairkit.validation import Array

Indices: TypeAlias = NDArray[np.intp]
Rows: TypeAlias = slice | Indices
#: Up to this many rows, all are examined, so that their order cannot change a choice of terms.
_EXAMINED_WHOLE = 20_000


def spaced_rows(n_rows: int, most: int) -> slice:
    """Return the rows to examine: all of a small table, or at most so many evenly spaced ones."""
    # An odd step sees both of two alternating arms.
    return slice(None, None, 1 if n_rows <= _EXAMINED_WHOLE else -(-n_rows // most) | 1)


@dataclass(frozen=True, eq=False)
class Term:
    """A numeric column less its centre, or the indicators of some levels less their shares."""

    column: Column
    centres: Array
    levels: NDArray[Any] | None = None

    @property
    def width(self) -> int:
        return len(self.centres)

    def load(self, rows: Rows, out: Array) -> None:
        """Write the term's values into an array of shape (width, rows)."""
        values = self.column.values[rows]
        if self.levels is None:
            np.subtract(values, self.centres[0], out=out[0], dtype=float)
        else:
            np.subtract(values == self.levels[:, None], self.centres[:, None], out=out)


def spans_of(terms: Iterable[Term], start: int = 0) -> list[tuple[Term, slice]]:
    """Return each term with the columns that it takes up, when they stand side by side."""
    return [(term, slice(start, start := start + term.width)) for term in terms]


def load_terms(terms: Sequence[Term], rows: slice) -> Array:
    """Return the columns of some terms, with shape (columns, rows)."""
    spans = spans_of(terms)
    block = np.empty((spans[-1][1].stop, len(terms[0].column.values[rows])))
    for term, span in spans:
        term.load(rows, block[span])
    return block


@dataclass(frozen=True, eq=False)
class Specification:
    """The regression of outcomes on a dose, an intercept, covariates and dose × modifiers.

    The dose's coefficient is its effect where every modifier is at its centre.

    Attributes
    ----------
    sample : Sample
        It gives the clusters and the dose, which is what was randomised.
    outcomes : list of Column
        The first must show noise. Each gets its own coefficient.
    covariates : list of Column
        Numbers get a slope, and labels an effect for each level.
    modifiers : list of Term
        Terms of the covariates along which the effect may vary.
    weights : ndarray, optional
        A positive weight for each row.
    """

    sample: Sample
    outcomes: Sequence[Column]
    covariates: Sequence[Column]
    modifiers: Sequence[Term] = ()
    weights: Array | None = None
