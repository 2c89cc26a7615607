"""Strata that nobody stated, found from how the chance of treatment varies.

Lin's regression is right if the chance follows one categorical. If it follows a combination of
several, or a number, it is right only as far as the outcome is additive and linear. Those cells,
or bands of that number, are then taken as strata. This only ever adds to the adjustment.
"""

from dataclasses import replace
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.reading.design_columns import as_labels, cross
from repairkit.tables.regression.specification import Indices, Rows
from repairkit.tables.standardising.population import Population

#: The share of simply randomised experiments in which strata are found.
_FALSE_ALARM_RATE = 1e-4
#: The search looks at so many units at most, and needs so many in an average cell.
_SEARCHED_UNITS, _UNITS_PER_CELL = 32768, 20
#: Whole numbers with fewer units than this for each value are not tried as codes.
_UNITS_PER_CODE = 4
#: A number is tested in few bands, for power, and adjusted in more, for little bias.
_TESTED_BANDS, _MAX_BANDS, _UNITS_PER_BAND = 6, 24, 80
#: Only so many categoricals, those with the fewest levels, are tried in pairs.
_PAIRED = 12


def with_unstated_strata(
    sample: Sample, covariates: list[Column], population: Population
) -> tuple[Sample, Population]:
    """Return an experiment with the strata that its arms show, and the population in them."""
    dose = sample.randomised
    is_stated = sample.strata or sample.propensity
    if is_stated or sample.name != "experimental" or not (dose and dose.two_values()):
        return sample, population
    known = [column for column in covariates if _is_comparable(column, population)]
    known.sort(key=lambda column: (column.n_levels, str(column.name)))
    units = _one_row_per_unit(sample)
    is_treated = dose.values[units] == dose.ends[1]
    found = [as_labels(at) for at in known if _is_stratum_code(at, units, is_treated)][:1]
    if not found:
        tested = [_in_bands(column, column, _TESTED_BANDS, units) for column in known]
        categoricals = [at for at, column in enumerate(known) if column.labels]
        found = [known[at] for at in _search(tested, categoricals, is_treated)]
        if len(found) < 2 and all(column.labels for column in found):
            return sample, population
    n_numbers = sum(column.labels is None for column in found)
    room = sample.n_units / _UNITS_PER_BAND / prod(column.n_levels or 1 for column in found)
    bands = int(np.clip(room ** (1 / max(n_numbers, 1)), _TESTED_BANDS, _MAX_BANDS))
    own, others = (
        cross([as_labels(_in_bands(table[column.name], column, bands)) for column in found])
        for table in ({column.name: column for column in found}, population.columns)
    )
    columns = population.columns | {others.name: others}
    return replace(sample, strata=own), replace(population, columns=columns)


def _is_comparable(column: Column, population: Population) -> bool:
    other = population.columns.get(column.name)
    return other is not None and (column.labels is not None or other.labels is None)


def _is_stratum_code(column: Column, units: Rows, is_treated: NDArray[np.bool_]) -> bool:
    """Return whether the chance differs between whole numbers too many to have been levels."""
    if column.labels is not None or (column.glimpse() % 1).any():
        return False
    codes, values = pd.factorize(column.values[units])
    if not 2 < len(values) <= len(codes) / _UNITS_PER_CODE:
        return False
    # Pearson's statistic keeps its level in small cells, where the likelihood ratio does not.
    sizes, share = np.bincount(codes), is_treated.mean()
    statistic = np.sum((np.bincount(codes, is_treated) - share * sizes) ** 2 / sizes)
    needed = special.chdtri(len(values) - 1, _FALSE_ALARM_RATE)
    return bool(statistic > needed * share * (1 - share))


def _one_row_per_unit(sample: Sample) -> Rows:
    step = sample.n_units // _SEARCHED_UNITS + 1 | 1
    if sample.cluster is None:
        return slice(None, None, step)
    rows = np.empty(sample.n_units, dtype=np.intp)
    rows[sample.cluster.values] = np.arange(sample.n_rows)
    return rows[::step]


def _in_bands(column: Column, like: Column, count: int, rows: Rows = slice(None)) -> Column:
    """Return some rows. If ``like`` holds numbers, they become bands that split it evenly."""
    values = column.values[rows]
    if like.labels is not None:
        return replace(column, values=values)
    ordered = np.sort(like.values[rows])
    edges = np.unique(ordered[np.arange(1, count) * len(ordered) // count])
    labels = [*(f"up to {edge:.6g}" for edge in edges), "higher"]
    return replace(column, values=np.searchsorted(edges, values), labels=labels)


def _search(
    columns: list[Column], categoricals: list[int], is_treated: NDArray[np.bool_]
) -> list[int]:
    """Return the positions of the columns on whose combination the chance depends."""
    # Two categoricals may show nothing apart, and everything together.
    pairs = combinations(categoricals[:_PAIRED], 2)
    steps: list[tuple[int, ...]] = [*combinations(range(len(columns)), 1), *pairs]
    chosen: list[int] = []
    cells, n_cells = np.zeros(len(is_treated), dtype=np.intp), 1
    while True:
        before, best = _log_likelihood(cells, is_treated), None
        for step in steps:
            size = n_cells * prod(columns[at].n_levels for at in step)
            if set(step) & set(chosen) or size * _UNITS_PER_CELL > len(cells) or size == n_cells:
                continue
            finer = cells
            for at in step:
                finer = finer * columns[at].n_levels + columns[at].values
            needed = special.chdtri(size - n_cells, _FALSE_ALARM_RATE / len(steps))
            excess = 2 * (_log_likelihood(finer, is_treated) - before) - needed
            if excess > (best[0] if best else 0):
                best = excess, step, finer, size
        if best is None:
            return chosen
        _, step, cells, n_cells = best
        chosen += step


def _log_likelihood(cells: Indices, is_treated: NDArray[np.bool_]) -> float:
    """Return that of the arms, with a chance of its own in each cell."""
    counts, totals = np.bincount(2 * cells + is_treated), np.bincount(cells)
    return float(special.xlogy(counts, counts).sum() - special.xlogy(totals, totals).sum())
