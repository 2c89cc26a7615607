"""Covariates that repeat others, and so must change no count."""

from collections.abc import Hashable

import numpy as np

from repairkit.tables.reading.column import Column

#: Each effect of a level is a dense column. Past this many levels, weights are faster.
FEW_LEVELS = 32
#: So many rows are enough to tell most columns apart.
_FIRST_ROWS = 256
#: A column of which the others leave less than this share counts as a copy.
_COPY = 1e-6


def without_copies(
    covariates: list[Column], strata: Column | None, unusable: list[Hashable]
) -> list[Column]:
    """Return the covariates that the levels of no usable one fix. The strata always stay."""
    kept: list[Column] = []
    for column in sorted(covariates, key=lambda at: (at is not strata, -at.n_levels, str(at.name))):
        least = max(column.n_levels or len(column.values_seen), 2)
        most = max(FEW_LEVELS, column.n_levels)
        finer = (at for at in kept if least <= at.n_levels <= most and at.name not in unusable)
        is_copy = any(is_fixed_by(column, other) for other in finer)
        # A constant stays, to be compared with the population's values.
        if not is_copy or (column.values == column.values[0]).all():
            kept.append(column)
    return kept


def is_fixed_by(column: Column, groups: Column) -> bool:
    """Return whether a column has one value in each group."""
    last_seen = np.empty(groups.n_levels, dtype=column.values.dtype)
    for rows in (slice(_FIRST_ROWS), slice(None)):
        codes, values = groups.values[rows], column.values[rows]
        last_seen[codes] = values
        if (last_seen[codes] != values).any():
            return False
    return True


def numeric_rank(columns: list[Column]) -> int:
    """Return how many of some numeric columns are not combinations of the others."""
    values = np.array([column.glimpse() for column in columns], dtype=float, ndmin=2)
    if not values.size:
        return 0
    values -= values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return int(np.linalg.matrix_rank(values / np.where(lengths > 0, lengths, 1.0), _COPY))
