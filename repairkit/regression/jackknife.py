"""What leaving out each row, or each cluster, does to the treatment's coefficient.

With w the treatment's unit residual and H the hat matrix, leaving out unit g moves the coefficient
in proportion to aᵀe, where a = (I − H_gg)⁺w over the unit's rows. Nothing is refitted.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from repairkit.regression.column import Column
from repairkit.regression.design import Block, Design
from repairkit.regression.factors import Rows
from repairkit.validation import Array

Indices: TypeAlias = NDArray[np.intp]

#: Stands in for a pseudo-inverse. A level that only one unit has makes I − H_gg singular, in a
#: direction where both w and e vanish.
RIDGE = 1e-11
#: A cluster is held whole, with a number for each row and each level that is not absorbed.
MAX_CLUSTER_CELLS = 100_000_000


class Units(NamedTuple):
    """A block of whole units, with each row's entry of a."""

    rows: Rows
    block: Block
    weights: Array
    #: The first row of each cluster in the block, or None if each row is a unit.
    starts: Indices | None

    def total(self, values: Array) -> Array:
        """Sum over each unit's rows, along the last axis."""
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)


def leave_out(design: Design) -> Iterator[Units]:
    """Yield every unit of the sample once: its clusters if it has any, and else its rows."""
    cluster = design.sample.cluster
    if cluster:
        yield from _leave_out_clusters(design, cluster)
        return
    for rows in design.slices():
        block = design.block(rows)
        yield Units(rows, block, block.dose / np.maximum(1 - block.leverage, RIDGE), None)


def _leave_out_clusters(design: Design, cluster: Column) -> Iterator[Units]:
    order, sizes = _group_by_size(design, cluster)
    further = design.factors.n_further if design.factors else 0
    if sizes[-1] * further > MAX_CLUSTER_CELLS:
        raise cluster.error(
            f"has a cluster of {sizes[-1]:,} rows, so the categorical covariates beside the "
            f"largest may have {MAX_CLUSTER_CELLS // sizes[-1]:,} levels in all; got {further:,}."
        )
    edges = np.append(0, np.cumsum(sizes))
    cuts = np.searchsorted(edges, np.arange(0, edges[-1], design.block_rows))
    for first, last in pairwise(np.unique(np.append(cuts, len(sizes)))):
        rows, starts = order[edges[first] : edges[last]], edges[first:last] - edges[first]
        block = design.block(rows)
        if design.factors:
            levels = _LevelInflation(design.factors.codes[rows], design.factors.counts, starts)
            weights = levels.apply(_solve(levels.apply(block.basis), sizes[first:last]))
        else:
            weights = _solve(block.basis, sizes[first:last])
        yield Units(rows, block, weights, starts)


def _group_by_size(design: Design, cluster: Column) -> tuple[Indices, Indices]:
    """Order the rows by cluster size, then cluster, then absorbed level. Return the sizes too."""
    sizes = np.bincount(cluster.values)
    by_size = np.argsort(sizes, kind="stable")
    ranks = np.empty_like(by_size)
    ranks[by_size] = np.arange(len(sizes))
    keys = ranks[cluster.values]
    if design.factors:
        keys *= len(design.factors.counts)
        keys += design.factors.codes
    # A stable sort keeps rows in their order in memory, and is a radix sort on small integers.
    return np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable"), sizes[by_size]


class _LevelInflation:
    """(I − H_gg)^(−1/2) for the absorbed levels alone, after which they can be forgotten.

    It inflates the mean of each cell, the rows that share a cluster and a level.
    """

    def __init__(self, codes: Indices, counts: Indices, cluster_starts: Indices) -> None:
        is_start = np.append(True, codes[1:] != codes[:-1])
        is_start[cluster_starts] = True
        self._starts = np.flatnonzero(is_start)
        self._sizes = np.diff(self._starts, append=len(codes))
        left = 1 - self._sizes / counts[codes[self._starts]]
        # A level that lies within one cluster has mean 0 there already.
        self._gains = (np.where(left > 0, left, 1.0) ** -0.5 - 1) / self._sizes

    def apply(self, values: Array) -> Array:
        sums = np.add.reduceat(values, self._starts, axis=-1)
        inflated: Array = np.repeat(sums * self._gains, self._sizes, axis=-1)
        inflated += values
        return inflated


def _solve(basis: Array, sizes: Indices) -> Array:
    """Return (I − FFᵀ)⁺w for each cluster, where F is its part of the basis and w F's last column.

    Clusters of one size are solved together, in the smaller of F's two dimensions.
    """
    width, pieces, start = len(basis), [], 0
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        stop = start + size * count
        parts = basis[:, start:stop].reshape(width, count, size).transpose(1, 2, 0)
        if size <= width:
            remainder = (1 + RIDGE) * np.eye(size) - parts @ parts.mT
            weights = np.linalg.solve(remainder, parts[:, :, -1:])
        else:
            identity = np.eye(width)
            remainder = (1 + RIDGE) * identity - parts.mT @ parts
            weights = parts @ np.linalg.solve(remainder, identity[None, :, -1:])
        pieces.append(weights.ravel())
        start = stop
    return np.concatenate(pieces)
