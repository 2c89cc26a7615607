"""How many independent units each arm has, overall and in each level."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression.specification import Indices
from repairkit.tables.standardising.copies import is_fixed_by

#: A first count looks at this many times the rows that would do if all cells were equal.
_SPARE = 8


def as_drawn(sample: Sample) -> Sample:
    """Return the sample without its clusters, unless they got their doses as wholes."""
    if sample.cluster and sample.randomised and not is_fixed_by(sample.randomised, sample.cluster):
        return replace(sample, cluster=None)
    return sample


class Arms:
    """A sample's two arms. For a dose, they are the rows above and below its mean.

    Each count is exact, unless all the counts of one call reach ``enough``.
    """

    def __init__(self, sample: Sample) -> None:
        assert sample.randomised is not None
        self._sample, self._doses = sample, sample.randomised.values
        ends = sample.randomised.two_values()
        self.is_treated = None if ends is None else self._doses == ends[1]

    def draws(self, column: Column, enough: int) -> Indices:
        """Return how many doses were drawn in each level."""
        # Small strata are their own clusters, though each row had a draw.
        if self._sample.cluster is column:
            return np.bincount(column.values)
        return np.asarray(self.in_levels(column, enough).sum(axis=1))

    def smaller(self, enough: int) -> int:
        """Return the units of the smaller arm."""
        return int(self._count(self._is_high, 2, enough).min())

    def in_levels(self, column: Column, enough: int) -> Indices:
        """Return the units of each level's two arms, with shape (levels, 2)."""

        def cells(rows: slice) -> NDArray[Any]:
            codes = column.values[rows].astype(np.intp, copy=False)
            return 2 * codes + self._is_high(rows, codes)

        return self._count(cells, 2 * column.n_levels, enough).reshape(-1, 2)

    def varying_in(self, column: Column, enough: int) -> int:
        """Return the fewest units in an arm whose value is not the column's typical one."""
        typical = column.typical_value()

        def cells(rows: slice) -> NDArray[Any]:
            return np.where(column.values[rows] == typical, 2, self._is_high(rows))

        return int(self._count(cells, 2, enough).min())

    def _is_high(self, rows: slice, codes: Indices | None = None) -> NDArray[np.bool_]:
        if self.is_treated is not None:
            return np.asarray(self.is_treated[rows])
        doses = self._doses[rows]
        if codes is None:
            return np.asarray(doses > doses.mean(dtype=float))
        means = np.bincount(codes, doses) / np.maximum(np.bincount(codes), 1)
        return np.asarray(doses > means[codes])

    def _count(self, cells: Callable[[slice], NDArray[Any]], n_cells: int, enough: int) -> Indices:
        """Count the units of the first cells, on a part of the rows if that shows enough."""
        cluster = self._sample.cluster
        # An odd step sees both arms of a table in which they alternate.
        step = self._sample.n_rows // (_SPARE * enough * n_cells) | 1
        for rows in (slice(None, None, at) for at in dict.fromkeys((step, 1))):
            found = cells(rows)
            if cluster:
                pairs = np.sort(cluster.values[rows] * (n_cells + 1) + found)
                found = pairs[np.append(True, pairs[1:] != pairs[:-1])] % (n_cells + 1)
            counts = np.bincount(found, minlength=n_cells)[:n_cells]
            if counts.min() >= enough:
                break
        return counts
