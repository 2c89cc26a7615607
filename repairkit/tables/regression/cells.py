"""The absorbed categorical's share in leaving out a cluster, which needs no matrix."""

import numpy as np

from repairkit.tables.regression.factors import Factors
from repairkit.tables.regression.specification import Indices
from repairkit.validation import Array

#: A level with less than this share of its weight outside a cluster lies wholly in it.
_NOTHING_LEFT = 1e-10


class ClusterCells:
    """The runs of rows that share a cluster and an absorbed level.

    The absorbed levels' part of (I − H_gg)^(−1/2) only scales each cell's weighted mean.
    """

    def __init__(
        self, factors: Factors, rows: Indices, cluster_starts: Indices, weights: Array | None
    ) -> None:
        codes = factors.codes[rows]
        is_start = np.append(True, codes[1:] != codes[:-1])
        is_start[cluster_starts] = True
        self.starts = np.flatnonzero(is_start)
        self._sizes = np.diff(self.starts, append=len(codes))
        self._roots = None if weights is None else np.sqrt(weights)
        self._totals = self._sizes if weights is None else np.add.reduceat(weights, self.starts)
        left = 1 - self._totals / factors.totals[codes[self.starts]]
        # A level that lies wholly in one cluster was centred there, so it needs no scaling.
        self._left = np.where(left > _NOTHING_LEFT, left, 1.0)

    def gains(self, power: float) -> Array:
        """Return the share of its cell's sum that (I − H_gg)^(−power) adds to a row."""
        gains: Array = (self._left**-power - 1) / self._totals
        return gains

    def inflate(self, values: Array, power: float = 0.5) -> Array:
        """Apply the absorbed levels' part of (I − H_gg)^(−power)."""
        sums = np.add.reduceat(self._weigh(values), self.starts, axis=-1)
        inflated = self._weigh(np.repeat(sums * self.gains(power), self._sizes, axis=-1))
        inflated += values
        return inflated

    def add_sums(self, sums: Array, values: Array, offset: int) -> None:
        """Add the rows that begin at ``offset`` to the sums of their cells."""
        first, last = np.searchsorted(self.starts, [offset + 1, offset + values.shape[1]])
        starts = np.append(0, self.starts[first:last] - offset)
        sums[:, first - 1 : last] += np.add.reduceat(self._weigh(values, offset), starts, axis=-1)

    def _weigh(self, values: Array, offset: int = 0) -> Array:
        if self._roots is None:
            return values
        return values * self._roots[offset : offset + values.shape[-1]]
