"""Which products of columns a contrast of rows leaves unbalanced, all found at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.regression.specification import Indices
from repairkit.validation import Array

#: A product whose variance is under this share of its mean square is constant.
_CONSTANT = 1e-9
#: So many levels stand for a categorical.
_LEVELS = 6


def indicators(codes: NDArray[Any], n_levels: int) -> list[NDArray[np.bool_]]:
    """Return a column for each of the first few levels but one."""
    return [codes == level for level in range(1, min(n_levels, _LEVELS + 1))]


def side_by_side(groups: list[list[NDArray[Any]]], most: int) -> tuple[Array, Indices]:
    """Return the first columns of some groups, centred, and the group of each."""
    columns = np.array([column for group in groups for column in group][:most], dtype=float)
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])[:most]
    return columns - columns.mean(axis=1, keepdims=True), owners


def triple_imbalances(columns: Array, owners: Indices, contrast: Array) -> Array:
    """Rank each column by the least balanced product of it and one or two of other owners."""
    columns = columns / np.maximum(columns.std(axis=1, keepdims=True), _CONSTANT)
    scores = np.zeros(len(columns))
    for at, column in enumerate(columns):
        weighted, others = columns * (contrast * column), owners != owners[at]
        is_apart = others & others[:, None] & (owners != owners[:, None])
        triples = np.abs(weighted @ columns.T).max(initial=0, where=is_apart)
        scores[at] = np.abs(weighted.sum(axis=1)).max(initial=triples, where=others)
    return scores


def pair_imbalances(columns: Array, contrast: Array) -> Array:
    """Return the z² of a contrast's sum of each product of two centred columns.

    ``columns`` has shape (columns, rows), and the contrast sums to about 0.
    """
    weighted, squares = columns * contrast, columns * columns
    total = contrast @ contrast
    means = weighted @ weighted.T / total
    mean_squares = (weighted * weighted) @ squares.T / total
    variances = total * (mean_squares - (1 - _CONSTANT) * means**2)
    sums = weighted @ columns.T
    return np.asarray(sums**2 / np.where(variances > 0, variances, np.inf))
