"""What is known about each person before the experiment's outcome is seen."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from repairkit.validation import Array

Rows = NDArray[np.intp] | slice
#: Rows worked on at a time, so that their terms stay in the processor's cache.
BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class RowFeatures:
    """Arrays whose last axis counts people.

    Attributes
    ----------
    columns : ndarray of shape (columns, rows)
        X as centred numbers of about unit size.
    sources : tuple
        The name of the column of X that each comes from. The levels of a category share one.
    reference : ndarray of shape (rows,)
        The effects that the old model predicts.
    logged : ndarray of shape (2, rows), or (0, rows) with no log
        By the log, the outcome midway between the arms, and the difference of the arms.
    """

    columns: Array
    sources: tuple[Hashable, ...]
    reference: Array
    logged: Array

    def __len__(self) -> int:
        return len(self.reference)

    def take(self, rows: Rows) -> Self:
        """Return some of the people."""
        return type(self)(
            self.columns[:, rows], self.sources, self.reference[rows], self.logged[:, rows]
        )


def blocks_of(rows: int) -> list[slice]:
    """Return so many rows a few at a time."""
    return [slice(at, at + BLOCK_ROWS) for at in range(0, rows or 1, BLOCK_ROWS)]


def evenly_spaced(rows: int, about: int) -> Rows:
    """Return about so many row numbers, which no period in the rows' order can line up with."""
    if rows <= about:
        return slice(None)
    golden_ratio = (1 + np.sqrt(5)) / 2
    places = np.arange(rows) * golden_ratio
    return np.flatnonzero(places - np.floor(places) < about / rows)
