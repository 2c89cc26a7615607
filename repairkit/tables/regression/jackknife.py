"""What leaving out each row, or each cluster, does to the treatment's coefficient.

With w the treatment's unit residual and H the hat matrix, leaving out unit g moves the coefficient
in proportion to aᵀe, where a = (I − H_gg)⁺w over the unit's rows. Nothing is refitted.
"""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column
from repairkit.tables.regression.cells import ClusterCells
from repairkit.tables.regression.least_squares import FittedRows, LeastSquares
from repairkit.tables.regression.specification import Indices, Rows
from repairkit.tables.regression.unit_sums import RIDGE, UnitSums, freedom_of, row_terms
from repairkit.validation import Array

#: Past this many units, the errors skip terms that are too small to matter there.
EXACT_UNITS = 5000
#: If H_gg's rows interact by less than this, they are left out one at a time. With two such
#: limits, on the basis and on the absorbed levels, that moves a cluster's score by at most 1%.
_LIGHT_LEVERAGE = 0.005


class Solution(NamedTuple):
    """The vector a of some units, whose rows begin at ``starts`` unless each has one."""

    rows: Rows
    a: Array
    starts: Indices | None
    #: Returns the projection of each unit's a on the basis, with one column for each unit.
    project: Callable[[], Array]


class Units(NamedTuple):
    """Some whole units."""

    #: Their rows, or their clusters' codes.
    ids: Rows
    sums: UnitSums
    #: The rows of each cluster, or None if each row is a unit.
    sizes: Indices | None
    #: For single rows, 1 less their leverage.
    freedom: Array | float
    #: None only past `EXACT_UNITS`.
    solution: Solution | None


def leave_out(regression: LeastSquares) -> Iterator[Units]:
    """Yield every unit of the sample once: its clusters if it has any, and else its rows."""
    cluster = regression.sample.cluster
    if cluster is None:
        for rows in regression.slices():
            block = regression.block(rows)
            freedom = freedom_of(block.leverage)
            a = block.responses[0] / freedom
            sums = row_terms(regression, block.responses, freedom, block.weights, a)
            solution = Solution(rows, a, None, partial(_project, block, a, None))
            yield Units(rows, sums, None, freedom, solution)
        return
    sizes = np.bincount(cluster.values)
    pending = np.arange(len(sizes))
    if len(sizes) > EXACT_UNITS:
        pending = yield from _leave_out_light_clusters(regression, cluster, sizes)
    if len(pending):
        yield from _leave_out_clusters(regression, cluster, sizes, pending)


def _project(block: FittedRows, a: Array, starts: Indices | None) -> Array:
    products = block.basis * a
    return products if starts is None else np.add.reduceat(products, starts, axis=-1)


def _leave_out_light_clusters(
    regression: LeastSquares, cluster: Column, sizes: Indices
) -> Generator[Units, None, Indices]:
    """Yield the clusters whose rows barely interact, with no sorting. Return the other ones."""
    expected_leverage = sizes * (regression.basis_width / sizes.sum())
    is_light = ~_holds_much_of_a_level(regression, cluster) & (expected_leverage < _LIGHT_LEVERAGE)
    if 2 * sizes[is_light].sum() < sizes.sum():
        return np.arange(len(sizes))
    totals, leverage = None, np.zeros(len(sizes))
    for rows in regression.slices():
        block, codes = regression.block(rows), cluster.values[rows]
        freedom = freedom_of(block.leverage)
        a = block.responses[0] / freedom
        terms = row_terms(regression, block.responses, freedom, block.weights, a)
        totals = totals or terms.map(lambda term: np.zeros((*term.shape[:-1], len(sizes))))
        sums = (leverage, *totals.scores, *totals[1:])
        for total, term in zip(
            sums, (block.basis_leverage, *terms.scores, *terms[1:]), strict=True
        ):
            np.add.at(total, codes, term)
    assert totals is not None
    is_light &= leverage < _LIGHT_LEVERAGE
    light = np.flatnonzero(is_light)
    yield Units(light, totals.map(lambda total: total[..., light]), sizes[light], 1.0, None)
    return np.flatnonzero(~is_light)


def _holds_much_of_a_level(regression: LeastSquares, cluster: Column) -> NDArray[np.bool_]:
    """Return which clusters have several rows in an absorbed level, and much of that level."""
    holds = np.zeros(cluster.n_levels, dtype=bool)
    if factors := regression.factors:
        counts = np.bincount(factors.codes)
        cells = cluster.values.astype(np.min_scalar_type(len(holds) * len(counts))) * len(counts)
        np.add(cells, factors.codes, out=cells, casting="unsafe")
        cells.sort()
        shared, repeats = np.unique(cells[1:][cells[1:] == cells[:-1]], return_counts=True)
        clusters, levels = np.divmod(shared, len(counts))
        is_much = repeats > _LIGHT_LEVERAGE * counts[levels]
        holds[clusters[is_much]] = True
    return holds


def _leave_out_clusters(
    regression: LeastSquares, cluster: Column, sizes: Indices, codes: Indices
) -> Iterator[Units]:
    codes = codes[np.argsort(sizes[codes], kind="stable")]
    order, sizes = _rows_in_order(regression, cluster, codes), sizes[codes]
    edges = np.append(0, np.cumsum(sizes))
    n_small = np.count_nonzero(sizes <= max(regression.block_rows, regression.basis_width))
    cuts = np.searchsorted(edges, np.arange(0, edges[n_small], regression.block_rows))
    for first, last in pairwise(np.union1d(cuts, np.arange(n_small, len(sizes) + 1))):
        rows, starts = order[edges[first] : edges[last]], edges[first:last] - edges[first]
        weights = None if regression.weights is None else regression.weights[rows]
        cells = (
            ClusterCells(regression.factors, rows, starts, weights) if regression.factors else None
        )
        if first < n_small:
            block = regression.block(rows)
            responses, leverage = block.responses, block.leverage
            a = _solve(cells.inflate(block.basis) if cells else block.basis, sizes[first:last])
            a = cells.inflate(a) if cells else a
            project: Callable[[], Array] = partial(_project, block, a, starts)
        else:
            responses, leverage, a, project = _solve_large_cluster(regression, rows, cells)
        terms = row_terms(regression, responses, freedom_of(leverage), weights, a)
        sums = terms.map(partial(np.add.reduceat, indices=starts, axis=-1))
        solution = Solution(rows, a, starts, project)
        yield Units(codes[first:last], sums, sizes[first:last], 1.0, solution)


def _rows_in_order(regression: LeastSquares, cluster: Column, codes: Indices) -> Indices:
    """Return the rows of some clusters, by cluster and then by absorbed level."""
    ranks = np.full(cluster.n_levels, len(codes))
    ranks[codes] = np.arange(len(codes))
    keys = ranks[cluster.values]
    rows = np.flatnonzero(keys < len(codes)) if len(codes) < len(ranks) else slice(None)
    keys = keys[rows]
    if factors := regression.factors:
        keys *= len(factors.totals)
        keys += factors.codes[rows]
    # A stable sort keeps rows in their order in memory, and is a radix sort on small integers.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    return order if isinstance(rows, slice) else rows[order]


def _solve_large_cluster(
    regression: LeastSquares, rows: Indices, cells: ClusterCells | None
) -> tuple[Array, Array, Array, Callable[[], Array]]:
    """Do as `_solve` does, in two passes that never hold the cluster's whole basis."""
    parts, width = list(regression.slices(len(rows))), regression.basis_width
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
    responses = np.empty((len(regression.lengths), len(rows)))
    leverage, a = np.empty((2, len(rows)))
    for part in parts:
        block = regression.block(rows[part])
        responses[:, part], leverage[part] = block.responses, block.leverage
        a[part] = combination.T[0] @ block.basis
    if cells:
        a = cells.inflate(a, power=1)
    return responses, leverage, a, lambda: gram @ combination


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
            a = np.linalg.solve(remainder, parts[:, :, -1:])
        else:
            a = parts @ _solve_gram(parts.mT @ parts)
        pieces.append(a.ravel())
        start = stop
    return np.concatenate(pieces)


def _solve_gram(grams: Array) -> Array:
    """Return the last column of (I − FᵀF)⁺ for each FᵀF in a stack."""
    identity = np.eye(grams.shape[-1])
    return np.asarray(np.linalg.solve((1 + RIDGE) * identity - grams, identity[None, :, -1:]))
