"""Ways to group a sample's rows that might be its strata, though its regression lacks them.

They are the bands of each number, its values if they repeat, the cells of the least balanced pairs
of covariates, and those of all discrete ones.
"""

from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression.specification import spaced_rows
from repairkit.tables.standardising.arms import as_drawn
from repairkit.tables.standardising.cells import Cells, band_edges, cross, in_bands, in_levels
from repairkit.tables.standardising.copies import without_copies
from repairkit.tables.standardising.covariates import value_codes
from repairkit.tables.standardising.interactions import indicators, pair_imbalances, side_by_side
from repairkit.tables.standardising.population import Population
from repairkit.validation import Array

#: A number is examined in few bands, for little noise, and adjusted in many, for little bias.
_BANDS, _PAIRED_BANDS, _MOST_ADJUSTED_BANDS = (4, 16), (2, 6), 1000
#: The units that an average band needs for each of those, and any other group.
_UNITS_PER_BAND, _UNITS_PER_ADJUSTED_BAND, _UNITS_PER_GROUP = 40, 20, 2.5
#: Values are examined while they repeat this much, since they may be the codes of small strata.
_UNITS_PER_VALUE = 1.3
#: The rows of a large table that place the bands.
_BANDED_ROWS = 1024
#: So many pairs are examined. They are ranked on so many columns.
_PAIRS, _RANKED_COLUMNS = 3, 64


class Split(NamedTuple):
    """Some rows in groups, which come from these columns."""

    columns: tuple[Column, ...]
    codes: NDArray[Any]
    n_groups: int
    is_by_value: bool = False

    @property
    def is_banded(self) -> bool:
        """Whether these are the bands of one number."""
        return len(self.columns) == 1 and not self.is_by_value

    def as_cells(self, sample: Sample, population: Population) -> Cells | None:
        """Return such groups for all rows, if the population can be put in them."""
        numbers = [] if self.is_by_value else [at for at in self.columns if not at.labels]
        levels = prod(column.n_levels or 1 for column in self.columns)
        room = as_drawn(sample).n_units / _UNITS_PER_ADJUSTED_BAND / levels
        count = int(min(max(room ** (1 / max(len(numbers), 1)), _BANDS[0]), _MOST_ADJUSTED_BANDS))
        parts = []
        for column in self.columns:
            other = population.columns.get(column.name)
            if other is None or (column in numbers and other.labels):
                return None
            if column in numbers:
                parts.append(in_bands(column, population, count))
            elif part := in_levels(column, sample, population):
                parts.append(part)
            else:
                return None
        return cross(parts)._replace(are_codes=self.is_by_value)


def find_splits(covariates: list[Column], rows: slice, units: int, parts: Array) -> list[Split]:
    """Return the splits of some rows, which hold so many units and these parts of a coefficient."""
    covariates, room = without_copies(covariates, None, []), units // _UNITS_PER_BAND
    numbers = [column for column in covariates if column.labels is None]
    coarse = [Split((at,), at.values[rows], at.n_levels) for at in covariates if at.labels]
    splits = []
    if numbers:
        values = np.array([column.values[rows] for column in numbers], dtype=float)
        ordered = np.sort(values[:, spaced_rows(values.shape[1], _BANDED_ROWS)])
        banded = _in_bands(numbers, values, ordered, min(max(room, _BANDS[0]), _BANDS[1]))
        # A copy of a number, in any unit, has the same bands.
        distinct = list({at.codes.tobytes(): row for row, at in enumerate(banded)}.values())
        numbers = [numbers[at] for at in distinct]
        splits += [banded[at] for at in distinct]
        count = min(max(int(room**0.5), _PAIRED_BANDS[0]), _PAIRED_BANDS[1])
        coarse += _in_bands(numbers, values[distinct], ordered[distinct], count)
    most = int(units / _UNITS_PER_GROUP)
    for column in numbers:
        if found := value_codes(column, int(units / _UNITS_PER_VALUE), rows):
            splits.append(Split((column,), found[0], len(found[1]), is_by_value=True))
    coarse.sort(key=lambda split: (split.n_groups, str(split.columns[0].name)))
    return splits + _least_balanced_pairs(coarse, parts, most) + _all_crossed(coarse, most)


def _in_bands(numbers: list[Column], values: Array, ordered: Array, count: int) -> list[Split]:
    is_above = values > band_edges(ordered, count).T[:, :, None]
    codes = is_above.view(np.uint8).sum(axis=0, dtype=np.uint8)
    return [Split((column,), row, count) for column, row in zip(numbers, codes, strict=True)]


def _least_balanced_pairs(splits: list[Split], parts: Array, most_cells: int) -> list[Split]:
    """Return the cells of a few pairs. Any other pair is too well balanced to cause much bias."""
    splits = [split for split in splits if 1 < split.n_groups <= most_cells // 2]
    if len(splits) < 2:
        return []
    groups = [
        indicators(at.codes, at.n_groups) if at.columns[0].labels else [at.codes] for at in splits
    ]
    values, owner = side_by_side(groups, _RANKED_COLUMNS)
    sizes = np.array([split.n_groups for split in splits])[owner]
    ones, others = np.nonzero((owner[:, None] < owner) & (sizes[:, None] * sizes <= most_cells))
    scores = pair_imbalances(values, parts)[ones, others]
    order = np.argsort(-scores)
    pairs = dict.fromkeys(
        zip(owner[ones[order]].tolist(), owner[others[order]].tolist(), strict=True)
    )
    return [_crossed(splits[one], splits[other]) for one, other in list(pairs)[:_PAIRS]]


def _all_crossed(splits: list[Split], most_cells: int) -> list[Split]:
    """Return the cells of the first discrete covariates, if they are more than a pair."""
    discrete = [split for split in splits if split.columns[0].n_levels > 1]
    while prod(split.n_groups for split in discrete) > most_cells:
        discrete.pop()
    return [reduce(_crossed, discrete)] if len(discrete) > 2 else []


def _crossed(one: Split, other: Split) -> Split:
    codes = one.codes.astype(np.intp) * other.n_groups + other.codes
    return Split(one.columns + other.columns, codes, one.n_groups * other.n_groups)
