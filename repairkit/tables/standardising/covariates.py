"""A sample's covariates as the regression takes them: codes as levels, and no rounded integers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.reading.design_columns import number_labels
from repairkit.tables.standardising.arms import Arms
from repairkit.tables.standardising.copies import is_fixed_by

#: A log's numbers with up to this many values may be codes, such as those of the US states. With
#: more, they must also repeat in the population, since that sets the weight of each level.
_FEW_CODES = 60
#: The most levels that codes may add beside the largest categorical, which alone costs little.
_MAX_FURTHER = 100
#: Each added coefficient needs this many units. A balanced experiment's estimate then moves by
#: under a third of its standard error. The first few, which strata need, come cheaper.
_UNITS_PER_LEVEL, _UNITS_PER_FIRST_LEVEL, _FIRST_LEVELS = 15, 10, 8
#: Past those, each also needs this many in the smaller arm.
_PER_ARM = 5
#: In a sorted table, values repeat within so many first rows or not at all.
_FIRST_ROWS = 16
#: A float holds the mean of larger integers to less than a millionth.
_LARGE_INTEGER = 2**32


def with_strata(sample: Sample) -> list[Column]:
    """Return the strata and the other covariates."""
    if sample.strata is None:
        return sample.covariates
    return [sample.strata, *(at for at in sample.covariates if at.name != sample.strata.name)]


def with_codes_as_levels(sample: Sample, population_rows: int = 0) -> list[Column]:
    """Return the covariates, with levels for the numbers whose values repeat enough.

    Such a column may be a stratum's code, on which a slope means nothing. If it is a quantity,
    levels still fit it. Only the counts decide.
    """
    covariates, most = with_strata(sample), _affordable(sample.n_rows) + 2
    if sample.name != "experimental":
        most = min(most, max(_FEW_CODES, _affordable(population_rows) + 2))
    candidates = filter(None, (_as_levels(column, most) for column in covariates))
    largest = max((column.n_levels for column in covariates), default=0)
    added, further, recoded = 0, 0, {}
    for column in sorted(candidates, key=lambda column: (column.n_levels, str(column.name))):
        counted = sample if _describes_clusters(column, sample) else replace(sample, cluster=None)
        more, beside = column.n_levels - 2, max(min(column.n_levels, largest) - 2, 0)
        room = _affordable(counted.n_units)
        if added + more > _FIRST_LEVELS and sample.randomised:
            room = min(room, Arms(counted).smaller(_PER_ARM * (added + more)) // _PER_ARM)
        if added + more <= room and further + beside <= _MAX_FURTHER:
            added, further, largest = added + more, further + beside, max(largest, column.n_levels)
            recoded[column.name] = column
    return [recoded.get(column.name, column) for column in covariates]


def value_codes(
    column: Column, most: int, rows: slice = slice(None)
) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Return a code for each row and the value of each code, if a number has few values."""
    if column.labels is not None or len(column.values_seen) > most:
        return None
    if not column.shows_repeats():
        first = column.values[:_FIRST_ROWS].tolist()
        if len(set(first)) == len(first):
            return None
    if (ends := column.two_values()) and max(map(abs, ends)) < _LARGE_INTEGER:
        codes, values = (column.values[rows] == column.ends[1]).view(np.uint8), np.unique(ends)
    else:
        codes, values = pd.factorize(column.values[rows])
    return (codes, values) if 2 <= len(values) <= most else None


def exact_offsets(column: Column, origin: Column | None = None) -> Column:
    """Return large integers, such as nanoseconds, less a typical one.

    That one comes from ``origin`` if it is given, so that two tables can share it.
    """
    origin = origin or column
    if origin.labels is not None or origin.values.dtype.kind not in "iu":
        return column
    if abs(typical := origin.typical_value()) < _LARGE_INTEGER:
        return column
    # The two halves of each integer are exact as floats.
    values = column.values if column.values.itemsize == 8 else column.values.astype(float)
    high, low = (part.astype(float) for part in np.divmod(values, 2**32))
    return column.with_numbers((high - typical // 2**32) * 2**32 + (low - typical % 2**32))


def _affordable(units: int) -> int:
    return max(units // _UNITS_PER_LEVEL, min(units // _UNITS_PER_FIRST_LEVEL, _FIRST_LEVELS))


def _as_levels(column: Column, most: int) -> Column | None:
    found = value_codes(column, most)
    if not found:
        return None
    return replace(column, values=found[0], labels=number_labels(found[1])).commonest_first()


def _describes_clusters(column: Column, sample: Sample) -> bool:
    return bool(column.n_levels > 2 and sample.cluster and is_fixed_by(column, sample.cluster))
