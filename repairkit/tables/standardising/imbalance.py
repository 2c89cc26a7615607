"""What a fitted regression leaves unbalanced between the arms, and the bias that may come of it.

The coefficient is a sum Σ aᵢyᵢ. If the aᵢ of some group of rows do not sum to 0, whatever sets that
group's outcomes apart gets into it.
"""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression import Fit
from repairkit.tables.regression.specification import spaced_rows
from repairkit.tables.standardising.arms import as_drawn
from repairkit.tables.standardising.cells import Cells
from repairkit.tables.standardising.interactions import side_by_side
from repairkit.tables.standardising.population import Population
from repairkit.tables.standardising.splits import Split, find_splits
from repairkit.validation import Array

#: With fewer units, bands say nothing.
_LEAST_UNITS = 60
#: The rows examined: at most so many, and of a log so many for each of the population's, since
#: its bias matters only beside an experiment's error.
_MOST_ROWS, _LEAST_LOG_ROWS, _LOG_ROWS_PER_MEMBER = 65536, 4096, 8
#: The share of simply randomised experiments in which an imbalance is taken for a design. It falls
#: with the share of rows examined, since a large table is slow to fit again.
_FALSE_ALARM_RATE = 0.01
#: A bias of this many standard errors costs a 95% interval one point.
_HARMLESS = 0.3
#: A bias counts in full once the groups' outcomes differ by this many standard errors. In groups
#: of under so many units, their chances may show it too: else 200 codes in 800 rows covered 89%.
_OUTCOME_Z, _THIN, _CHANCE_Z = 1.0, 10, 1.0
#: Groups smaller than pairs count only if their outcomes differ by this many.
_TELLING_Z = 2.5
#: A group's own noise counts as far as it is this many standard errors above that of all rows.
_CLEAR_NOISE_Z = 1.5
#: What a part of the rows shows counts only beyond this many of that part's own errors.
_SAMPLING_Z = 3.0
#: The share of the dose's variation that groups are taken to leave, at least.
_LEAST_LEFT = 0.1
_TINY = np.finfo(float).tiny


class Allowance(NamedTuple):
    """The factor by which a standard error grows for a bias, and the covariates most to blame."""

    factor: float = 1.0
    names: tuple[Hashable, ...] = ()


class Imbalance:
    """The balance of a fit's arms, over groups of rows for which it has no terms."""

    def __init__(
        self, sample: Sample, covariates: list[Column], population: Population, fit: Fit
    ) -> None:
        self._sample, self._splits = sample, list[Split]()
        if sample.states_chances or (units := as_drawn(sample).n_units) < _LEAST_UNITS:
            return
        most = _MOST_ROWS
        if sample.name != "experimental":
            most = min(max(_LOG_ROWS_PER_MEMBER * population.n_rows, _LEAST_LOG_ROWS), most)
        self._rows = spaced_rows(sample.n_rows, most)
        parts, residuals, weights = fit.rows(self._rows)
        # These sum to 0 only over all rows.
        parts -= weights * (parts.sum() / weights.sum())
        residuals -= weights @ residuals / weights.sum()
        self._share, self._units = len(parts) / sample.n_rows, min(units, len(parts))
        self._splits = find_splits(covariates, self._rows, self._units, parts)
        if self._splits:
            self._measure(parts, residuals, weights)

    def evident_split(self, adjusted: list[Cells]) -> Split | None:
        """Return further groups whose chances clearly differ. No outcome plays a part."""
        if not self._splits:
            return None
        rate = _FALSE_ALARM_RATE * self._share / len(self._splits)
        excess = self._statistics - special.chdtri(self._dofs, rate)
        if excess.max() > 0:
            return self._splits[int(excess.argmax())]
        # A slope balances a number's mean, and so hides a chance that rises with it. An effect
        # that bends along that number would still be weighted by the chances.
        names = {name for cells in adjusted for name in cells.names}
        banded = [at for at in self._splits if at.is_banded and at.columns[0].name not in names]
        dose = self._sample.randomised
        if not (banded and dose and dose.two_values()):
            return None
        bands, _ = side_by_side([[split.codes] for split in banded], len(banded))
        arms = dose.values[self._rows] - dose.values[self._rows].mean(dtype=float)
        excess = (bands @ arms) ** 2
        excess -= special.chdtri(1, rate) * bands.var(axis=1) * self._variance(arms)
        return banded[int(excess.argmax())] if excess.max() > 0 else None

    def allowance(self) -> Allowance:
        """Return what the standard error must allow for."""
        if not self._splits:
            return Allowance()
        structure = np.maximum(self._explained - self._by_chance, 0)
        # Groups whose outcomes are alike cause no bias. Thin ones cannot show that they are.
        outcome_z = structure / (self._chance_spread + _TINY)
        chance_z = np.maximum(self._statistics - self._dofs, 0) / np.sqrt(2 * self._dofs)
        is_thin = self._dofs * _THIN > self._units
        credit = np.minimum(outcome_z / _OUTCOME_Z + is_thin * chance_z / _CHANCE_Z, 1)
        # Groups smaller than pairs are seldom strata, and would widen many an honest interval.
        credit *= (2 * self._dofs < self._units) | (outcome_z > _TELLING_Z)
        sampling = _SAMPLING_Z**2 * self._explained * (1 - self._share)
        # The error already counts the groups' differences once, as noise.
        excess = (self._biases**2 - sampling) / self._share - structure - _HARMLESS**2
        excess = credit * np.maximum(excess, 0)
        names = tuple(column.name for column in self._splits[int(excess.argmax())].columns)
        return Allowance(float(1 + excess.sum()) ** 0.5, names)

    def _measure(self, parts: Array, residuals: Array, weights: Array) -> None:
        """Find each split's χ², its bias in standard errors, and its share of the noise."""
        splits, squares = self._splits, parts * parts
        shares = weights * residuals / ((weights @ residuals**2) ** 0.5 or np.inf)
        groups = [(split.codes.astype(np.intp, copy=False), split.n_groups) for split in splits]
        sizes, surplus, surplus_noise, totals, total_noise = (
            np.concatenate([np.bincount(codes, values, count) for codes, count in groups])
            for values in (weights, parts, squares, shares, shares * shares)
        )
        starts = np.cumsum([0, *(split.n_groups for split in splits[:-1])])
        add = partial(np.add.reduceat, indices=starts)
        inverses = 1 / np.where(sizes > 0, sizes, np.inf)
        self._dofs = np.maximum(add(sizes * inverses) - 1, 1)
        # All rows set a group's noise, unless its own is clearly larger, as under a far population.
        clear = surplus_noise * (1 - _CLEAR_NOISE_Z * np.sqrt(inverses))
        noise = np.maximum(clear / squares.sum(), sizes / weights.sum())
        self._statistics = add(surplus**2 / np.where(sizes > 0, noise, 1)) / self._variance(parts)
        self._explained, self._by_chance = add(totals**2 * inverses), add(total_noise * inverses)
        spare = np.maximum(1 - self._by_chance, _LEAST_LEFT)
        self._chance_spread = np.sqrt(2 * spare * add((total_noise * inverses) ** 2))
        # The fit took part of a group's difference for the effect, so its residuals show less.
        left = np.maximum(1 - add(surplus**2 * inverses) / np.sum(squares / weights), _LEAST_LEFT)
        error = self._variance(parts * shares / weights) ** 0.5
        self._biases = add(surplus * totals * inverses) / left / (error or np.inf)

    def _variance(self, terms: Array) -> float:
        """Return the variance of a sum over the rows."""
        by_row, cluster = float(terms @ terms), self._sample.cluster
        if cluster is None:
            return by_row
        sums = np.bincount(cluster.values[self._rows], terms)
        return max(by_row, float(sums @ sums))
