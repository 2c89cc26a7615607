"""What leaving out each row, or each cluster, does to the treatment's coefficient.

With w the treatment's unit residual and H the hat matrix, leaving out unit g moves the coefficient
in proportion to aᵀe, where a = (I − H_gg)⁺w over the unit's rows. Nothing is refitted.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column
from repairkit.tables.regression.factors import Factors, Rows
from repairkit.tables.regression.least_squares import FittedRows, LeastSquares
from repairkit.validation import Array

Indices: TypeAlias = NDArray[np.intp]

#: Stands in for a pseudo-inverse. A level that only one unit has makes I − H_gg singular, in a
#: direction where both w and e vanish.
RIDGE = 1e-11


class Units(NamedTuple):
    """Some whole units: their rows, each row's figures as in a `FittedRows`, and its entry of a."""

    rows: Rows
    dose: Array
    residual: Array
    leverage: Array
    weights: Array
    #: The first row of each cluster, or None if each row is a unit.
    starts: Indices | None
    #: Returns the projection of each unit's a on the basis, with one column for each unit.
    project: Callable[[], Array]

    def total(self, values: Array) -> Array:
        """Sum over each unit's rows."""
        return _total(values, self.starts)


def leave_out(regression: LeastSquares) -> Iterator[Units]:
    """Yield every unit of the sample once: its clusters if it has any, and else its rows."""
    cluster = regression.sample.cluster
    if cluster:
        yield from _leave_out_clusters(regression, cluster)
        return
    for rows in regression.slices():
        block = regression.block(rows)
        yield _units(rows, block, block.dose / np.maximum(1 - block.leverage, RIDGE), None)


def _total(values: Array, starts: Indices | None) -> Array:
    return values if starts is None else np.add.reduceat(values, starts, axis=-1)


def _units(rows: Rows, block: FittedRows, weights: Array, starts: Indices | None) -> Units:
    def project() -> Array:
        return _total(block.basis * weights, starts)

    return Units(rows, block.dose, block.residual, block.leverage, weights, starts, project)


def _leave_out_clusters(regression: LeastSquares, cluster: Column) -> Iterator[Units]:
    order, sizes = _group_by_size(regression, cluster)
    edges = np.append(0, np.cumsum(sizes))
    n_small = np.count_nonzero(sizes <= max(regression.block_rows, regression.basis_width))
    cuts = np.searchsorted(edges, np.arange(0, edges[n_small], regression.block_rows))
    for first, last in pairwise(np.unique(np.append(cuts, n_small))):
        rows, starts = order[edges[first] : edges[last]], edges[first:last] - edges[first]
        block = regression.block(rows)
        if regression.factors:
            cells = _Cells(regression.factors, rows, starts)
            weights = cells.inflate(_solve(cells.inflate(block.basis), sizes[first:last]))
        else:
            weights = _solve(block.basis, sizes[first:last])
        yield _units(rows, block, weights, starts)
    for start, stop in pairwise(edges[n_small:]):
        yield _leave_out_large_cluster(regression, order[start:stop])


def _leave_out_large_cluster(regression: LeastSquares, rows: Indices) -> Units:
    """Do as `_solve` does, in two passes that never hold the cluster's whole basis."""
    parts = list(regression.slices(len(rows)))
    starts, width = np.zeros(1, dtype=np.intp), regression.basis_width
    cells = _Cells(regression.factors, rows, starts) if regression.factors else None
    gram, sums = np.zeros((width, width)), np.zeros((width, len(cells.starts) if cells else 0))
    for part in parts:
        basis = regression.block(rows[part]).basis
        gram += basis @ basis.T
        if cells:
            cells.add_sums(sums, basis, part.start)
    if cells:
        sums *= np.sqrt(cells.gains(power=1))
        gram += sums @ sums.T
    combination = _solve_gram(gram[None])[0]
    figures = np.empty((4, len(rows)))
    for part in parts:
        block = regression.block(rows[part])
        figures[:, part] = (
            block.dose,
            block.residual,
            block.leverage,
            combination.T[0] @ block.basis,
        )
    dose, residual, leverage, weights = figures
    if cells:
        weights = cells.inflate(weights, power=1)
    return Units(rows, dose, residual, leverage, weights, starts, lambda: gram @ combination)


def _group_by_size(regression: LeastSquares, cluster: Column) -> tuple[Indices, Indices]:
    """Order the rows by cluster size, then cluster, then absorbed level. Return the sizes too."""
    sizes = np.bincount(cluster.values)
    by_size = np.argsort(sizes, kind="stable")
    ranks = np.empty_like(by_size)
    ranks[by_size] = np.arange(len(sizes))
    keys = ranks[cluster.values]
    if regression.factors:
        keys *= len(regression.factors.counts)
        keys += regression.factors.codes
    # A stable sort keeps rows in their order in memory, and is a radix sort on small integers.
    return np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable"), sizes[by_size]


class _Cells:
    """The runs of rows that share a cluster and an absorbed level.

    The absorbed levels' part of (I − H_gg)^(−1/2) only scales each cell's mean, so it needs no
    matrix.
    """

    def __init__(self, factors: Factors, rows: Indices, cluster_starts: Indices) -> None:
        codes = factors.codes[rows]
        is_start = np.append(True, codes[1:] != codes[:-1])
        is_start[cluster_starts] = True
        self.starts = np.flatnonzero(is_start)
        self._sizes = np.diff(self.starts, append=len(codes))
        left = 1 - self._sizes / factors.counts[codes[self.starts]]
        # A level that lies wholly in one cluster was centred there, so it needs no scaling.
        self._left = np.where(left > 0, left, 1.0)

    def gains(self, power: float) -> Array:
        """Return the share of its cell's sum that (I − H_gg)^(−power) adds to a row."""
        gains: Array = (self._left**-power - 1) / self._sizes
        return gains

    def inflate(self, values: Array, power: float = 0.5) -> Array:
        sums = _total(values, self.starts)
        inflated: Array = np.repeat(sums * self.gains(power), self._sizes, axis=-1)
        inflated += values
        return inflated

    def add_sums(self, sums: Array, values: Array, offset: int) -> None:
        """Add the rows that begin at ``offset`` to the sums of their cells."""
        first, last = np.searchsorted(self.starts, [offset + 1, offset + values.shape[1]])
        starts = np.append(0, self.starts[first:last] - offset)
        sums[:, first - 1 : last] += _total(values, starts)


def _solve(basis: Array, sizes: Indices) -> Array:
    """Return (I − FFᵀ)⁺w for each cluster, where F is its part of the basis and w F's last column.

    Clusters of one size are solved together, in the smaller of F's two dimensions.
    """
    width, pieces, start = len(basis), [], 0
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        stop = start + int(size * count)
        parts = basis[:, start:stop].reshape(width, count, size).transpose(1, 2, 0)
        if size <= width:
            remainder = (1 + RIDGE) * np.eye(size) - parts @ parts.mT
            weights = np.linalg.solve(remainder, parts[:, :, -1:])
        else:
            weights = parts @ _solve_gram(parts.mT @ parts)
        pieces.append(weights.ravel())
        start = stop
    return np.concatenate(pieces)


def _solve_gram(grams: Array) -> Array:
    """Return the last column of (I − FᵀF)⁺ for each FᵀF in a stack."""
    identity = np.eye(grams.shape[-1])
    return np.asarray(np.linalg.solve((1 + RIDGE) * identity - grams, identity[None, :, -1:]))
