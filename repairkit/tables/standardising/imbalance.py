"""What a fitted regression leaves unbalanced between the arms, and the bias that may come of it.

The coefficient is a sum Σ aᵢyᵢ. If the aᵢ of some group of rows do not sum to 0, whatever sets that
group's outcomes apart gets into it. The groups tried are the bands of each number, its values if
they repeat, the cells of the least balanced pairs of covariates, and those of all discrete ones.
"""

from collections.abc import Hashable
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression import Fit
from repairkit.tables.regression.specification import spaced_rows
from repairkit.tables.standardising.cells import Cells, band_edges, cross, in_bands, in_levels
from repairkit.tables.standardising.copies import without_copies
from repairkit.tables.standardising.covariates import value_codes
from repairkit.tables.standardising.interactions import indicators, pair_imbalances, side_by_side
from repairkit.tables.standardising.population import Population
from repairkit.validation import Array

#: With fewer units, bands say nothing.
LEAST_UNITS = 60
#: The rows examined: at most so many, and of a log so many for each of the population's, since
#: its bias matters only beside an experiment's error.
_MOST_ROWS, _LEAST_LOG_ROWS, _LOG_ROWS_PER_MEMBER = 65536, 4096, 8
#: The units that an average group needs: a band, a cell with bands in it or that is adjusted
#: for, and a group that may be a stratum as it stands.
_UNITS_PER_BAND, _UNITS_PER_CELL, _UNITS_PER_STRATUM = 40, 20, 2.5
#: A number is examined in few bands, for little noise, and adjusted in many, for little bias.
_BANDS, _PAIRED_BANDS, _ADJUSTED_BANDS = (4, 16), (2, 6), 1000
#: So many pairs are examined. They are ranked on so many columns.
_PAIRS, _RANKED_COLUMNS = 3, 64
#: The share of simply randomised experiments in which an imbalance is taken for a design.
_FALSE_ALARM_RATE = 0.01
#: A bias of this many standard errors costs a 95% interval one point.
_HARMLESS = 0.3
#: A bias counts in full once the groups' outcomes differ by this many standard errors.
_CLEAR_Z = 2.0
#: What a part of the rows shows counts only beyond this many of that part's own errors.
_SAMPLING_Z = 3.0
#: The share of the dose's variation that groups are taken to leave, at least.
_LEAST_LEFT = 0.1


class Allowance(NamedTuple):
    """The factor by which a standard error grows for a bias, and the covariates most to blame."""

    factor: float = 1.0
    names: tuple[Hashable, ...] = ()


class _Split(NamedTuple):
    """The examined rows in groups, which come from these columns."""

    columns: tuple[Column, ...]
    codes: NDArray[Any]
    n_groups: int
    is_by_value: bool = False


class Imbalance:
    """The balance of a fit's arms, over groups of rows for which it has no terms.

    ``covariates`` are the fit's, and the sample needs `LEAST_UNITS`.
    """

    def __init__(
        self, sample: Sample, covariates: list[Column], population: Population, fit: Fit
    ) -> None:
        self._sample, self._population = sample, population
        most = _MOST_ROWS
        if sample.name != "experimental":
            most = min(max(_LOG_ROWS_PER_MEMBER * population.n_rows, _LEAST_LOG_ROWS), most)
        self._rows = spaced_rows(sample.n_rows, most)
        parts, residuals, weights = fit.rows(self._rows)
        self._n_rows, self._share = len(parts), len(parts) / sample.n_rows
        self._units = min(sample.n_units, len(parts))
        self._splits = self._find_splits(without_copies(covariates, None, []), parts)
        if self._splits:
            self._measure(parts, residuals, weights)

    def evident_cells(self) -> Cells | None:
        """Return the groups whose chances clearly differ, if any do. No outcome plays a part."""
        if not self._splits:
            return None
        needed = special.chdtri(self._dofs, _FALSE_ALARM_RATE / len(self._splits))
        excess = self._statistics - needed
        if not excess.max() > 0:
            return None
        split, sample, population = self._splits[excess.argmax()], self._sample, self._population
        numbers = [] if split.is_by_value else [at for at in split.columns if not at.labels]
        room = sample.n_units / _UNITS_PER_CELL / prod(at.n_levels or 1 for at in split.columns)
        count = int(min(max(room ** (1 / max(len(numbers), 1)), _BANDS[0]), _ADJUSTED_BANDS))
        parts = []
        for column in split.columns:
            other = population.columns.get(column.name)
            if other is None or (column in numbers and other.labels):
                return None
            if column in numbers:
                parts.append(in_bands(column, population, count))
            elif part := in_levels(column, sample, population):
                parts.append(part)
            else:
                return None
        return cross(parts)

    def allowance(self) -> Allowance:
        """Return what the standard error must allow for."""
        if not self._splits:
            return Allowance()
        by_chance = self._dofs / self._n_rows
        structure = np.maximum(self._explained - by_chance, 0)
        # Groups whose outcomes are alike cause no bias, however unbalanced they are.
        spread = np.sqrt(2 * by_chance * np.maximum(1 - by_chance, _LEAST_LEFT) / self._n_rows)
        credit = np.minimum(structure / (_CLEAR_Z * spread), 1)
        sampling = _SAMPLING_Z**2 * self._explained * (1 - self._share)
        # The error already counts the groups' differences once, as noise.
        excess = (self._biases**2 - sampling) / self._share - structure - _HARMLESS**2
        excess = credit * np.maximum(excess, 0)
        names = tuple(column.name for column in self._splits[excess.argmax()].columns)
        return Allowance(float(1 + excess.sum()) ** 0.5, names)

    def _find_splits(self, covariates: list[Column], parts: Array) -> list[_Split]:
        rows, room = self._rows, self._units // _UNITS_PER_BAND
        numbers = [column for column in covariates if column.labels is None]
        coarse = [_Split((at,), at.values[rows], at.n_levels) for at in covariates if at.labels]
        splits = []
        if numbers:
            values = np.array([column.values[rows] for column in numbers], dtype=float)
            banded = _in_bands(numbers, values, min(max(room, _BANDS[0]), _BANDS[1]))
            # A copy of a number, in any unit, has the same bands.
            distinct = list({at.codes.tobytes(): row for row, at in enumerate(banded)}.values())
            numbers, values = [numbers[at] for at in distinct], values[distinct]
            splits += [banded[at] for at in distinct]
            count = min(max(int(room**0.5), _PAIRED_BANDS[0]), _PAIRED_BANDS[1])
            coarse += _in_bands(numbers, values, count)
        most = int(self._units / _UNITS_PER_STRATUM)
        for column in numbers:
            if found := value_codes(column, most, rows):
                splits.append(_Split((column,), found[0], len(found[1]), is_by_value=True))
        coarse.sort(key=lambda split: (split.n_groups, str(split.columns[0].name)))
        return splits + _least_balanced_pairs(coarse, parts, most) + _all_crossed(coarse, most)

    def _measure(self, parts: Array, residuals: Array, weights: Array) -> None:
        """Find each split's χ², its bias in standard errors, and its share of the noise."""
        splits = self._splits
        codes = [split.codes.astype(np.intp, copy=False) for split in splits]
        squares = parts * parts
        surplus, noise, totals, sizes = (
            np.concatenate(
                [np.bincount(at, values, it.n_groups) for at, it in zip(codes, splits, strict=True)]
            )
            for values in (parts, squares, weights * residuals, weights)
        )
        products = np.array([surplus * surplus, surplus * totals, totals * totals])
        products /= np.where(sizes > 0, sizes, np.inf)
        # A group that lacks a rare arm looks steadier than it is.
        noise = np.maximum(noise, sizes * (squares.sum() / weights.sum()))
        scores = surplus * surplus / np.where(noise > 0, noise, np.inf)
        starts = np.cumsum([0, *(split.n_groups for split in splits[:-1])])
        imbalances, biases, explained, statistics, counts = np.add.reduceat(
            [*products, scores, sizes > 0], starts, axis=1
        )
        self._dofs = np.maximum(counts - 1, 1)
        self._statistics = statistics * squares.sum() / self._variance(parts)
        self._explained = explained / (weights @ residuals**2 or np.inf)
        # The fit took part of a group's difference for the effect, so its residuals show less.
        left = np.maximum(1 - imbalances / (parts @ (parts / weights)), _LEAST_LEFT)
        self._biases = biases / left / (self._variance(parts * residuals) ** 0.5 or np.inf)

    def _variance(self, terms: Array) -> float:
        """Return the variance of a sum over the rows."""
        by_row, cluster = float(terms @ terms), self._sample.cluster
        if cluster is None:
            return by_row
        sums = np.bincount(cluster.values[self._rows], terms)
        return max(by_row, float(sums @ sums))


def _in_bands(numbers: list[Column], values: Array, count: int) -> list[_Split]:
    edges = band_edges(values[:, :: values.shape[1] // 1024 + 1], count)
    codes = (values > edges.T[:, :, None]).sum(axis=0, dtype=np.uint8)
    return [_Split((column,), row, count) for column, row in zip(numbers, codes, strict=True)]


def _least_balanced_pairs(splits: list[_Split], parts: Array, most_cells: int) -> list[_Split]:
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


def _all_crossed(splits: list[_Split], most_cells: int) -> list[_Split]:
    """Return the cells of the first discrete covariates, if they are more than a pair."""
    discrete = [split for split in splits if split.columns[0].n_levels > 1]
    while prod(split.n_groups for split in discrete) > most_cells:
        discrete.pop()
    return [reduce(_crossed, discrete)] if len(discrete) > 2 else []


def _crossed(one: _Split, other: _Split) -> _Split:
    codes = one.codes.astype(np.intp) * other.n_groups + other.codes
    return _Split(one.columns + other.columns, codes, one.n_groups * other.n_groups)
