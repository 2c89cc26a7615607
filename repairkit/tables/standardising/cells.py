"""Cells of crossed covariates, which may be strata that nobody stated.

A sum of one term for each covariate is right only if the chance of treatment, and the difference
between two populations, are sums too. Cells need neither.
"""

from collections.abc import Hashable
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.reading.design_columns import as_labels
from repairkit.tables.regression.specification import spaced_rows
from repairkit.tables.standardising.arms import Arms, as_drawn
from repairkit.tables.standardising.copies import without_copies
from repairkit.tables.standardising.grouping import match_levels
from repairkit.tables.standardising.interactions import indicators, side_by_side, triple_imbalances
from repairkit.tables.standardising.population import NEGLIGIBLE_SHARE, Population

#: An average cell needs so many units, and so many in the smaller arm. A balanced experiment's
#: estimate then moves by about a quarter of its standard error at most.
_UNITS_PER_CELL, _PER_ARM = 20, 5
#: More cells than this would slow a large table down.
_MAX_CELLS = 1024
#: If not all covariates fit, they are ranked on so many rows, and columns for their levels.
_RANKED_ROWS, _RANKED_COLUMNS = 8192, 24


class Cells(NamedTuple):
    """The same levels on a sample's rows and on a population's."""

    own: Column
    other: Column
    #: The covariates of which they are made.
    names: tuple[Hashable, ...] = ()
    #: Whether they are the values of a number, which proved to be labels.
    are_codes: bool = False


def crossed_covariates(
    sample: Sample, covariates: list[Column], population: Population
) -> list[Cells]:
    """Return the cells of as many discrete covariates as the counts allow, if that is two."""
    discrete = [at for at in covariates if at.n_levels > 1 and at.name in population.columns]
    if len(discrete) < 2 or (sample.states_chances and population.is_of(sample)):
        return []
    drawn = as_drawn(sample)
    smaller_arm = Arms(drawn).smaller(_PER_ARM * _MAX_CELLS)
    room = min(drawn.n_units // _UNITS_PER_CELL, smaller_arm // _PER_ARM, _MAX_CELLS)
    if population.sample:
        room = min(room, population.n_rows // _PER_ARM)
    discrete = [
        at
        for at in without_copies(discrete, sample.strata, [])
        if 2 * at.n_levels <= room or at is sample.strata
    ]
    discrete.sort(key=lambda at: (at.n_levels, str(at.name)))
    if len(discrete) > 2 and prod(column.n_levels for column in discrete) > room:
        discrete = _least_balanced_first(discrete, sample)
    parts = []
    for column in sorted(discrete, key=lambda at: at is not sample.strata):
        if column.n_levels <= room and (part := in_levels(column, sample, population)):
            parts.append(part)
            room //= column.n_levels
        elif column is sample.strata:
            # Cells that cut across the strata would undo their balance.
            return []
    return [cross(parts)] if len(parts) > 1 else []


def _least_balanced_first(columns: list[Column], sample: Sample) -> list[Column]:
    """Order the columns by how far the dose follows them, together with one or two others."""
    assert sample.randomised is not None
    rows = spaced_rows(sample.n_rows, _RANKED_ROWS)
    doses = sample.randomised.values[rows].astype(float)
    groups = [indicators(column.values[rows], column.n_levels) for column in columns]
    values, owners = side_by_side(groups, _RANKED_COLUMNS)
    scores = np.zeros(len(columns))
    np.maximum.at(scores, owners, triple_imbalances(values, owners, doses - doses.mean()))
    return [columns[at] for at in np.argsort(-scores.astype(np.float32), kind="stable")]


def in_levels(column: Column, sample: Sample, population: Population) -> Cells | None:
    """Return a column's own levels, unless much of the population is in none of them."""
    column = as_labels(column)
    if population.sample is sample:
        return Cells(column, column)
    other = as_labels(population.columns[column.name])
    codes = match_levels(other, column)[other.values]
    if population.mean(codes < 0) > NEGLIGIBLE_SHARE:
        return None
    return Cells(column, replace(other, values=codes, labels=column.labels))


def in_bands(column: Column, population: Population, count: int) -> Cells:
    """Return bands of a number that split the sample evenly."""
    edges = np.unique(band_edges(np.sort(column.values), count))
    labels = [*(f"up to {edge:.6g}" for edge in edges), "higher"]
    own, other = (
        replace(at, values=np.searchsorted(edges, at.values), labels=labels)
        for at in (column, population.columns[column.name])
    )
    return Cells(own, other)


def band_edges(ordered: NDArray[Any], count: int) -> NDArray[Any]:
    """Return the upper ends of all but the last of some even bands of sorted values."""
    return ordered[..., np.arange(1, count) * ordered.shape[-1] // count]


def cross(parts: list[Cells]) -> Cells:
    """Return a level for each combination. The sample's column has only those that it uses."""
    labels: list[Any] = list(product(*(part.own.labels or () for part in parts)))
    names, first = tuple(part.own.name for part in parts), parts[0]
    name = names if len(names) > 1 else names[0]
    codes = _combine([part.own for part in parts], len(labels))
    is_used = np.bincount(codes, minlength=len(labels)) > 0
    used = [labels[at] for at in np.flatnonzero(is_used)]
    own = Column(first.own.sample, name, (np.cumsum(is_used) - 1)[codes], used)
    if first.other is first.own:
        return Cells(own, own, names)
    others = _combine([part.other for part in parts], len(labels))
    return Cells(own, Column(first.other.sample, name, others, [*labels, "others"]), names)


def _combine(columns: list[Column], n_cells: int) -> NDArray[Any]:
    """Return each row's cell, or ``n_cells`` if one of its levels is unknown."""
    codes = np.zeros(len(columns[0].values), dtype=np.min_scalar_type(n_cells))
    for column in columns:
        codes *= column.n_levels
        np.add(codes, column.values, out=codes, casting="unsafe")
    for column in columns:
        codes[column.values < 0] = n_cells
    return codes
