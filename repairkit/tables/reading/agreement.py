"""Checks that two tables code their columns in the same way."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column
from repairkit.tables.reading.labels import label_key, label_keys
from repairkit.tables.reading.sample import Sample
from repairkit.tables.reading.screening import FEW_LEVELS

#: Doses whose spreads differ by more than this factor are probably in different units.
_SPREAD_RATIO = 20
#: Outcomes that differ by this factor in both size and noise are in different units. It is below
#: 10, the least usual change of unit, by what chance adds in a hundred rows.
_SCALE_RATIO = 7
#: Two values among these name two groups, and measure nothing.
_GROUP_CODES = {-1.0, 0.0, 1.0, 2.0}
#: A scale is not judged from fewer outcomes other than 0.
_LEAST_OUTCOMES = 10


def require_agreement(log: Sample, other: Sample) -> None:
    """Refuse a sample whose columns do not mean what they mean in the log."""
    if log.treatment and other.treatment:
        if label_key(other.control_label) != label_key(log.control_label):
            raise other.treatment.error(
                f"has the untreated label {other.control_label!r}, but the {log.name} sample has "
                f"{log.control_label!r}. That makes three labels, and a treatment must have two."
            )
        _require_same_two_values(log.treatment, other.treatment)
        _require_same_two_values(log.outcome, other.outcome)
        _require_same_scale(log, other)
    in_log = {column.name: column for column in log.covariates}
    for column in other.covariates:
        _require_same_kind(in_log.get(column.name, column), column)


def _require_same_two_values(first: Column, second: Column) -> None:
    here = second.two_values()
    there = here and first.two_values()
    # A constant column has a refusal of its own.
    if not (here and there) or here == there or any(math.isclose(*at) for at in (here, there)):
        return
    if set(here) <= _GROUP_CODES or set(there) <= _GROUP_CODES:
        raise second.error(
            f"is coded {here[0]:g} and {here[1]:g}, but {there[0]:g} and {there[1]:g} in the "
            f"{first.sample} sample, so nothing says which is which. Code it in one way. If "
            "these are amounts in one unit, add 10 to the column in both tables."
        )


def _require_same_scale(log: Sample, other: Sample) -> None:
    here, there = _outcome_scale(other), _outcome_scale(log)
    if not (here and there):
        return
    ratios = np.divide(here, there)
    if (ratios > _SCALE_RATIO).all() or (ratios < 1 / _SCALE_RATIO).all():
        raise other.outcome.error(
            f"is typically {here[0]:.3g} in size, but {there[0]:.3g} in the {log.name} sample, and "
            "its noise differs as much. Give it one unit in both tables. If it has one already, "
            "keep the rows of the log that resemble the experiment's, or pass the log's estimate "
            "as reference= with no log."
        )


def _outcome_scale(sample: Sample) -> tuple[float, float] | None:
    """Return the typical size of the outcomes other than 0, and their noise at a given dose.

    Zeros are left out, since they are the same in any unit and their share may well differ.
    """
    assert sample.treatment is not None
    outcome, dose = sample.outcome.glimpse(), sample.treatment.glimpse()
    if np.count_nonzero(outcome) < len(outcome) / 2:
        outcome, dose = sample.outcome.values, sample.treatment.values
    rows = np.flatnonzero(outcome)
    if len(rows) < _LEAST_OUTCOMES:
        return None
    rows = rows[:: len(rows) // 1024 + 1]
    y, x = outcome[rows].astype(float), dose[rows] - dose[rows].mean(dtype=float)
    size = _middle(np.abs(y))
    # A few huge outcomes must not set the slope.
    y = np.clip(y, *np.sort(y)[[len(y) // 50, -1 - len(y) // 50]])
    residuals = y - x * (x @ (y - y.mean()) / (x @ x or 1))
    noise = _middle(np.abs(residuals - _middle(residuals)))
    return (size, noise) if noise > 1e-9 * size else None


def _middle(values: NDArray[np.float64]) -> float:
    """Return the upper median, which on so few values is much faster than NumPy's."""
    return float(np.sort(values)[len(values) // 2])


def _require_same_kind(first: Column, second: Column) -> None:
    if bool(first.labels) == bool(second.labels):
        return
    labelled, numeric = (first, second) if first.labels else (second, first)
    # With two levels, a number and a label give the same regression.
    if labelled.n_levels > 2 and not _are_the_same_codes(numeric, labelled):
        raise second.error(
            f"is {'numeric' if second is numeric else 'categorical'}, but it is "
            f"{'categorical' if second is numeric else 'numeric'} in the {first.sample} sample. "
            "Give it one type."
        )


def _are_the_same_codes(numeric: Column, labelled: Column) -> bool:
    """Return whether a few whole numbers are labels that one table happens to store as numbers."""
    values = pd.unique(numeric.values)
    if len(values) > FEW_LEVELS or (values % 1).any():
        return False
    return 2 * len(set(label_keys(values.tolist())) & set(labelled.keys)) > len(values)


def dose_notes(log: Sample, experiment: Sample) -> Iterator[str]:
    """Point out doses that seem to be coded differently, which the data cannot settle."""
    if not (log.treatment and experiment.treatment):
        return
    doses = log.treatment, experiment.treatment
    arms = [dose.two_values() for dose in doses]
    if arms[0] and arms[1]:
        differs = not math.isclose(*(high - low for low, high in filter(None, arms)), rel_tol=1e-5)
    else:
        spreads = [dose.glimpse().std(dtype=float) for dose in doses]
        differs = 0 < _SPREAD_RATIO * min(spreads) < max(spreads)
    if differs:
        here, there = (f"{dose.values.min():g} to {dose.values.max():g}" for dose in doses)
        yield (
            f"Column {doses[0].name!r} runs from {here} in the observational sample and from "
            f"{there} in the experiment. The two coefficients compare only if its unit is the same."
        )
