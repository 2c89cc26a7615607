"""The regression whose coefficient is a population's average effect, chosen from counts alone.

It is Lin's: the dose is interacted with covariates that are centred on the population. The
outcomes play no part in any choice here.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column, quote
from repairkit.tables.regression import Specification, Term
from repairkit.tables.standardising.arms import Arms
from repairkit.tables.standardising.covariates import exact_offsets, is_fixed_by, with_strata
from repairkit.tables.standardising.grouping import UNITS_PER_EFFECT, Grouping
from repairkit.tables.standardising.population import Population
from repairkit.validation import Array

#: Each effect of a level is a dense column. Past these counts, for one covariate and for all,
#: weights do the same work faster.
_MAX_OWN_LEVELS, _MAX_LEVEL_COLUMNS = 32, 64
#: A slope of the effect needs this many units in the smaller arm, beyond `UNITS_PER_EFFECT`.
_UNITS_PER_SLOPE = 5
#: A sample overlaps a population if it misses at most this share of it, plus what a few units of
#: its smaller arm stand for (which chance alone leaves uncovered), up to a limit.
NEGLIGIBLE_SHARE, _CHANCE_UNITS, _LARGEST_GAP = 0.01, 5, 0.15
#: With so many units in each arm, no count above is a limit.
_PLENTY = 2000
#: A column of which the others leave less than this share counts as a copy.
_COPY = 1e-6


class Plan:
    """How one sample is standardised to a population.

    Parameters
    ----------
    covariates : list of Column
        The sample's covariates and strata, with codes as levels.
    with_slopes : bool
        Whether the effect may vary along numeric covariates.

    Attributes
    ----------
    population : Population
        The population, without the levels in which the sample has no two arms.
    gaps : list of str
        Why the sample cannot speak for that population, along each covariate where it cannot.
    absent, narrowed : list of column names
        The covariates that the population lacks, and those with levels that it lost.
    modifiers : dict
        Each modifier of the regression, and the same term on the population's rows.
    """

    def __init__(
        self, sample: Sample, covariates: list[Column], population: Population, with_slopes: bool
    ) -> None:
        self._sample, self._arms, self.population = sample, Arms(sample), population
        self._is_experiment = sample.name == "experimental"
        self._is_own = population.sample is not None and population.sample.name == sample.name
        self._units = self._arms.smaller(_PLENTY) if covariates else 0
        self._tolerance = min(NEGLIGIBLE_SHARE + _CHANCE_UNITS / (self._units or 1), _LARGEST_GAP)
        self.gaps: list[str] = []
        self.narrowed: list[Any] = []
        self.absent = [at.name for at in covariates if at.name not in population.columns]
        self.modifiers: dict[Term, Term] = {}
        self._covariates = {column.name: exact_offsets(column) for column in covariates}
        self._weights = row_weights(sample)
        covariates = self._without_copies(covariates)
        # Levels go first, since they may narrow the population on which all terms are centred.
        matched = self._match_levels([at for at in covariates if at.labels is not None])
        self._add_levels(matched)
        numeric = [at for at in covariates if at.labels is None and at.name not in self.absent]
        self._add_slopes(numeric, with_slopes)

    @property
    def specification(self) -> Specification:
        """The regression."""
        covariates = list(self._covariates.values())
        outcomes = outcomes_of(self._sample)
        return Specification(
            self._sample, outcomes, covariates, list(self.modifiers), self._weights
        )

    def _without_copies(self, covariates: list[Column]) -> list[Column]:
        """Return the covariates that no other's levels fix, so that a copy changes no count."""
        strata, kept = self._sample.strata, list[Column]()
        for column in sorted(
            covariates, key=lambda at: (at is not strata, -at.n_levels, str(at.name))
        ):
            finer = (
                other
                for other in kept
                if 1 < other.n_levels <= max(_MAX_OWN_LEVELS, column.n_levels)
                and other.name not in self.absent
            )
            is_copy = any(is_fixed_by(column, other) for other in finer)
            # A constant is kept, to be compared with the population's values.
            if not is_copy or (column.values == column.values[0]).all():
                kept.append(column)
        return kept

    def _match_levels(self, columns: list[Column]) -> dict[Grouping, NDArray[Any] | None]:
        """Return the covariates to average over, with the population's rows as their levels."""
        matched: dict[Grouping, NDArray[Any] | None] = {}
        strata, affordable = self._sample.strata, self._units // UNITS_PER_EFFECT
        for column in sorted(columns, key=lambda at: (at is not strata, at.n_levels, str(at.name))):
            other = self.population.columns.get(column.name)
            if column.n_levels > 1 and column is not strata and len(matched) >= affordable:
                self._too_few_units([column] if other else [])
                continue
            grouping = Grouping(column, self._arms)
            if other is None:
                if self._is_experiment:
                    matched[grouping] = None
                continue
            is_same = self.population.sample is self._sample
            codes = grouping.codes_of(column if is_same else other)
            is_inside = codes < column.n_levels
            missed = 0.0 if is_inside.all() else 1 - self.population.mean(is_inside)
            if missed > (1 - 1e-9 if self._is_own and self._is_experiment else self._tolerance):
                self.gaps.append(_missed_levels(other, is_inside, missed))
                continue
            if missed:
                self.population = self.population.within(is_inside)
                self.narrowed.append(column.name)
            if column.n_levels > 1:
                matched[grouping] = codes
        return matched

    def _add_levels(self, matched: dict[Grouping, NDArray[Any] | None]) -> None:
        room = min(self._units // UNITS_PER_EFFECT, _MAX_LEVEL_COLUMNS)
        dose, sample_weights = self._sample.randomised, self._sample.weights
        assert dose is not None
        # The last weights hold exactly, so the strata, which come first, are balanced last.
        balances = []
        for grouping, codes in matched.items():
            column, own = grouping.column, grouping.own_levels()
            if codes is None or len(own) > min(room, _MAX_OWN_LEVELS - 1):
                own = own[:0]
            if codes is None:
                shares = np.bincount(column.values, sample_weights and sample_weights.values)
            else:
                shares = self.population.shares(codes, column.n_levels)[:-1]
            if len(own) and codes is not None:
                room -= len(own)
                term = Term(column, shares[own], own.astype(column.values.dtype))
                self.modifiers[term] = Term(replace(column, values=codes), shares[own], own)
            balances.append((grouping, own, shares))
        for grouping, own, shares in reversed(balances):
            self._weights = grouping.balance(own, shares, dose.values, self._weights)

    def _add_slopes(self, columns: list[Column], with_slopes: bool) -> None:
        slopes = {}
        for column in columns:
            own, other = self._covariates[column.name], self.population.columns[column.name]
            if other.labels is not None:
                self.gaps.append(f"{column.name!r} holds labels there, and numbers here")
                continue
            other = own if other is column else exact_offsets(other, column)
            if not self._is_own and (missed := self._share_beyond(own, other)) > self._tolerance:
                self.gaps.append(
                    f"{missed:.0%} of it has {column.name!r} outside the range "
                    f"{column.values.min():g} to {column.values.max():g}"
                )
            elif self._arms.varying_in(own, UNITS_PER_EFFECT) >= UNITS_PER_EFFECT:
                slopes[own] = other
            elif own.values.min() < own.values.max():
                self._too_few_units([column])
        room = (self._units - UNITS_PER_EFFECT) // _UNITS_PER_SLOPE
        room -= sum(term.width for term in self.modifiers)
        has_room = self._units >= _PLENTY or len(slopes) <= room or _rank(list(slopes)) <= room
        if not (with_slopes and has_room):
            self._too_few_units(list(slopes))
            return
        for own, other in slopes.items():
            centre = np.array([self.population.mean(other.values)])
            self.modifiers[Term(own, centre)] = Term(other, centre)

    def _share_beyond(self, own: Column, other: Column) -> float:
        for values in (own.glimpse(), own.values):
            is_beyond = (other.values < values.min()) | (other.values > values.max())
            if (share := self.population.mean(is_beyond)) <= self._tolerance:
                break
        return share

    def _too_few_units(self, columns: list[Column]) -> None:
        if columns:
            names = quote([column.name for column in columns])
            self.gaps.append(f"an arm is too small to show how the effect varies with {names}")


def plain_specification(sample: Sample, covariates: list[Column] | None = None) -> Specification:
    """Return the regression with one effect for all rows."""
    covariates = with_strata(sample) if covariates is None else covariates
    exact = list(map(exact_offsets, covariates))
    return Specification(sample, outcomes_of(sample), exact, (), row_weights(sample))


def outcomes_of(sample: Sample) -> list[Column]:
    """Return the outcome, and under non-compliance the treatment too."""
    if sample.assignment and sample.treatment:
        return [sample.outcome, sample.treatment]
    return [sample.outcome]


def row_weights(sample: Sample) -> Array | None:
    """Return each row's weight over the chance of the arm that it got."""
    weights = sample.weights.values.astype(float, copy=False) if sample.weights else None
    if not (sample.propensity and sample.randomised):
        return weights
    doses, chances = sample.randomised.values, sample.propensity.values.astype(float, copy=False)
    # This is the chance for a treated row, and 1 less it for the others.
    own_chances = np.abs((doses < doses.max()) - chances)
    return np.asarray((1.0 if weights is None else weights) / own_chances)


def _rank(columns: list[Column]) -> int:
    """Return how many of some numeric columns are not combinations of the others."""
    values = np.array([column.glimpse() for column in columns], dtype=float, ndmin=2)
    if not values.size:
        return 0
    values -= values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return int(np.linalg.matrix_rank(values / np.where(lengths > 0, lengths, 1.0), _COPY))


def _missed_levels(other: Column, is_inside: NDArray[np.bool_], missed: float) -> str:
    values = np.unique(other.values[~is_inside]).tolist()
    labels = values if other.labels is None else [other.labels[code] for code in values]
    return (
        f"{missed:.0%} of it is in levels of {other.name!r} ({quote(labels)}) that lack one arm "
        "or both"
    )
