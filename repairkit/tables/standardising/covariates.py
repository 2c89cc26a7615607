"""A sample's covariates as the regression takes them: codes as levels, and no rounded integers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.standardising.copies import is_fixed_by

#: Whole numbers with up to this many values may be codes, such as those of the US states.
MAX_CODES = 60
#: The most coefficients that reading them as levels may add to one regression.
_MAX_ADDED = 100
#: Each added coefficient needs this many units. A balanced experiment's estimate then moves by
#: about 1/√20 of its standard error. The first few, which strata need, come cheaper.
_UNITS_PER_LEVEL, _UNITS_PER_FIRST_LEVEL, _FIRST_LEVELS = 20, 10, 8
#: A float holds the mean of larger integers to less than a millionth.
_LARGE_INTEGER = 2**32


def with_strata(sample: Sample) -> list[Column]:
    """Return the strata and the other covariates."""
    if sample.strata is None:
        return sample.covariates
    return [sample.strata, *(at for at in sample.covariates if at.name != sample.strata.name)]


def with_codes_as_levels(sample: Sample) -> list[Column]:
    """Return the covariates, with levels for whole numbers that take few values.

    Such a column may be a stratum's code, on which a slope means nothing. If it is a quantity,
    levels still fit it. Only the counts decide.
    """
    covariates = with_strata(sample)
    candidates = filter(None, map(_as_levels, covariates))
    added, recoded = 0, {}
    for column in sorted(candidates, key=lambda column: (column.n_levels, str(column.name))):
        units = sample.n_units if _describes_clusters(column, sample) else sample.n_rows
        first = min(units // _UNITS_PER_FIRST_LEVEL, _FIRST_LEVELS)
        if added + column.n_levels - 2 <= min(max(units // _UNITS_PER_LEVEL, first), _MAX_ADDED):
            added += column.n_levels - 2
            recoded[column.name] = column
    return [recoded.get(column.name, column) for column in covariates]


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


def _as_levels(column: Column) -> Column | None:
    glimpse = column.glimpse()
    if column.labels is not None or (glimpse[:MAX_CODES] % 1).any():
        return None
    if len(np.unique(glimpse)) > MAX_CODES:
        return None
    if (ends := column.two_values()) and max(map(abs, ends)) < _LARGE_INTEGER:
        codes, values = (column.values == ends[1]).view(np.uint8), np.unique(ends)
    else:
        codes, values = pd.factorize(column.values)
    if not 2 <= len(values) <= MAX_CODES or (values % 1).any():
        return None
    return replace(column, values=codes, labels=[int(value) for value in values])


def _describes_clusters(column: Column, sample: Sample) -> bool:
    return bool(column.n_levels > 2 and sample.cluster and is_fixed_by(column, sample.cluster))
