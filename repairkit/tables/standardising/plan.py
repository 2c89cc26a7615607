"""The regression whose coefficient is a population's average effect, chosen from counts alone.

It is Lin's: the dose is interacted with covariates that are centred on the population. The
outcomes play no part in any choice here.
"""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column, quote
from repairkit.tables.reading.design_columns import as_labels
from repairkit.tables.regression import Specification, Term
from repairkit.tables.standardising.arms import Arms
from repairkit.tables.standardising.cells import Cells
from repairkit.tables.standardising.common_effect import plain_specification
from repairkit.tables.standardising.copies import FEW_LEVELS, numeric_rank, without_copies
from repairkit.tables.standardising.covariates import exact_offsets
from repairkit.tables.standardising.design_terms import design_covariates
from repairkit.tables.standardising.grouping import UNITS_PER_EFFECT, Grouping
from repairkit.tables.standardising.population import NEGLIGIBLE_SHARE, Population
from repairkit.validation import Array

#: Each effect of a level is a dense column. Past this many, weights do the same work faster.
_MAX_LEVEL_COLUMNS = 64
#: A slope of the effect needs this many units in the smaller arm, beyond `UNITS_PER_EFFECT`.
_UNITS_PER_SLOPE = 5
#: An experiment's own population needs no slopes for its mix, so there they wait for more units.
#: With fewer, a lognormal covariate made some intervals 1.8 times as wide.
_UNITS_FOR_OWN_SLOPES = 35
#: A sample overlaps a population if it misses a negligible share of it, plus what a few units of
#: its smaller arm stand for (which chance alone leaves uncovered), up to a limit.
_CHANCE_UNITS, _LARGEST_GAP = 5, 0.15
#: Levels that lack an arm this much more often than chance would have it do so by design.
_BY_DESIGN = 1.5
#: One of many cells is rare up to this many times an even share.
_ORDINARY_CELLS = 3
#: With so many units in each arm, no count above is a limit.
_PLENTY = 2000


_Kind = Literal["labels", "numbers", "cells"]


class _Match(NamedTuple):
    grouping: Grouping
    #: The population's rows as the grouping's levels, if the population has that covariate.
    codes: NDArray[Any] | None = None
    may_have_own_effects: bool = False


class Standardisation:
    """How one sample is standardised to a population.

    Parameters
    ----------
    covariates : list of Column
        The sample's covariates and strata, with codes as levels.
    cells : list of Cells
        Further levels, made of the covariates, within which the arms are compared.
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
    leans : bool
        Whether its many levels make the coefficient lean towards the unweighted one.
    """

    def __init__(
        self,
        sample: Sample,
        covariates: list[Column],
        cells: list[Cells],
        population: Population,
        with_slopes: bool,
    ) -> None:
        self._sample, self._arms, self.population = sample, Arms(sample), population
        self._is_experiment = sample.name == "experimental"
        self._is_own = population.is_of(sample)
        self._units = min(self._arms.smaller(_PLENTY), _PLENTY)
        self._tolerance = min(NEGLIGIBLE_SHARE + _CHANCE_UNITS / (self._units or 1), _LARGEST_GAP)
        if self._is_experiment and sample.cluster and not self._is_own:
            # The terms are needed, and most vary within clusters. The jackknife pays for the rest.
            self._units = min(Arms(replace(sample, cluster=None)).smaller(_PLENTY), _PLENTY)
        self.gaps: list[str] = []
        self.narrowed: list[Any] = []
        self._unaffordable: list[Any] = []
        self.absent = [at.name for at in covariates if at.name not in population.columns]
        self.modifiers: dict[Term, Term] = {}
        crossed = {name for at in cells for name in at.names}
        controls = [at.own for at in cells]
        controls += [at for at in covariates if not (at.labels and at.name in crossed)]
        whole = population.sample if self._is_own and population.sample else sample
        added, self.leans = (
            design_covariates(sample, controls, whole) if self._is_experiment else ({}, False)
        )
        self._plain = plain_specification(sample, [*controls, *added])
        self._weights = self._plain.weights
        if added and self._is_own:
            columns = population.columns | {column.name: column for column in added.values()}
            self.population = replace(population, columns=columns)
            covariates = [*covariates, *added]
        covariates = without_copies(covariates, sample.strata, self.absent)
        self._numeric = [at for at in covariates if at.labels is None]
        # Levels go first, since they may narrow the population on which all terms are centred.
        matches = self._match_levels([at for at in covariates if at.labels is not None])
        for each in cells if not self.gaps else ():
            matches = self._with_cells(matches, each)
        self._add_levels(matches)
        self._add_slopes([at for at in self._numeric if at.name not in self.absent], with_slopes)
        if self._unaffordable:
            names = quote(self._unaffordable)
            self.gaps.append(f"an arm is too small to show how the effect varies with {names}")

    @property
    def specification(self) -> Specification:
        """The regression."""
        return replace(self._plain, modifiers=list(self.modifiers), weights=self._weights)

    def _match_levels(self, columns: list[Column]) -> list[_Match]:
        """Return the covariates to average over, and narrow the population to what they cover."""
        matches: list[_Match] = []
        strata, affordable = self._sample.strata, self._units // UNITS_PER_EFFECT
        for column in sorted(columns, key=lambda at: (at is not strata, at.n_levels, str(at.name))):
            other = self.population.columns.get(column.name)
            if column.n_levels > 1 and column is not strata and len(matches) >= affordable:
                self._unaffordable += [column.name] if other else []
            elif other is None:
                # The arms must still be balanced within the levels, at the sample's own mix.
                matches += [_Match(Grouping(column, self._arms))] if self._is_experiment else []
            elif (match := self._match_covariate(column, other)) and column.n_levels > 1:
                matches.append(match)
        return matches

    def _with_cells(self, matches: list[_Match], cells: Cells) -> list[_Match]:
        """Put cells first. If each can have an effect, those replace their covariates' own."""
        kind: _Kind = "labels" if cells.are_codes and self._is_own else "cells"
        match = self._match(Grouping(cells.own, self._arms), cells.other, kind)
        if match is None:
            return matches
        n_own, most = len(match.grouping.own_levels()), self._units // UNITS_PER_EFFECT
        # Weights are faster than effects, and cost a little precision, which a log can spare.
        if (
            self._is_experiment
            and match.may_have_own_effects
            and cells.own.n_levels - 1 == n_own <= min(most, FEW_LEVELS - 1)
        ):
            return [match, *(at for at in matches if at.grouping.column.name not in cells.names)]
        return [match._replace(may_have_own_effects=False), *matches]

    def _match_covariate(self, column: Column, other: Column) -> _Match | None:
        numbers = [at for at in self._sample.covariates if at.name == column.name and not at.labels]
        is_number = bool(numbers) and other.labels is None
        own = column if self.population.sample is self._sample else other
        match = self._match(Grouping(column, self._arms), own, "numbers" if is_number else "labels")
        if is_number and match and (column.n_levels > FEW_LEVELS or not match.may_have_own_effects):
            self._numeric += numbers
        return match

    def _match(self, grouping: Grouping, other: Column, kind: _Kind) -> _Match | None:
        column, population = grouping.column, self.population
        codes = grouping.codes_of(other)
        is_inside = codes < column.n_levels
        missed = 0.0 if is_inside.all() else population.mean(~is_inside)
        if not missed:
            return _Match(grouping, codes, may_have_own_effects=True)
        lacking = as_labels(other)
        shares = population.within(~is_inside).shares(lacking.values, lacking.n_levels) * missed
        if self._are_reached(grouping, shares, kind):
            return _Match(grouping, codes)
        if missed > (1 - 1e-9 if self._is_own and self._is_experiment else self._tolerance):
            labels = quote([(lacking.labels or [])[code] for code in np.flatnonzero(shares)])
            self.gaps.append(
                f"{missed:.0%} of it is in levels of {other.name!r} ({labels}) that the sample "
                "lacks, or has in one arm only"
            )
            return None
        self.population = population.within(is_inside)
        self.narrowed.append(column.name)
        return _Match(grouping, codes, may_have_own_effects=True)

    def _are_reached(self, grouping: Grouping, shares: Array, kind: _Kind) -> bool:
        """Return whether other terms may speak for some levels that lack an arm.

        A slope does for several rare values of a quantity, and the covariates do for rare cells.
        """
        n_levels, missed, rare = grouping.column.n_levels, shares.sum(), self._tolerance
        if n_levels > FEW_LEVELS:
            rare += _ORDINARY_CELLS / n_levels if kind == "cells" else 0
        elif kind == "numbers" and (missed <= NEGLIGIBLE_SHARE or np.count_nonzero(shares) == 1):
            return False
        if kind == "labels" or shares.max() > rare:
            return False
        by_chance = _BY_DESIGN * grouping.lacking_by_chance() + self._tolerance
        return bool(missed <= by_chance or not (self._is_own and self._is_experiment))

    def _add_levels(self, matches: list[_Match]) -> None:
        room = min(self._units // UNITS_PER_EFFECT, _MAX_LEVEL_COLUMNS)
        dose, sample_weights = self._sample.randomised, self._sample.weights
        assert dose is not None
        balances = []
        for grouping, codes, may_have_own_effects in matches:
            column, own = grouping.column, grouping.own_levels()
            if not may_have_own_effects or len(own) > min(room, FEW_LEVELS - 1):
                own = own[:0]
            if codes is None:
                own_mix = sample_weights.values if sample_weights else None
                shares = np.bincount(column.values, own_mix).astype(float)
            else:
                shares = self.population.shares(codes, column.n_levels)[:-1]
            if len(own) and codes is not None:
                room -= len(own)
                term = Term(column, shares[own], own.astype(column.values.dtype))
                self.modifiers[term] = Term(replace(column, values=codes), shares[own], own)
            balances.append((grouping, own, shares))
        # The last weights hold exactly, so cells and strata, which come first, are balanced last.
        for grouping, own, shares in reversed(balances):
            self._weights = grouping.balance(own, shares, dose.values, self._weights)

    def _add_slopes(self, columns: list[Column], with_slopes: bool) -> None:
        slopes, exact = {}, {at.name: at for at in self._plain.covariates if at.labels is None}
        for column in columns:
            own, other = exact.get(column.name) or column, self.population.columns[column.name]
            if other.labels is not None:
                self.gaps.append(f"{column.name!r} holds labels there, and numbers here")
                continue
            if own is not column:
                other = own if other is column else exact_offsets(other, column)
            # Bends and products reach as far as the covariates of which they are made.
            is_checked = not self._is_own and column in self._sample.covariates
            if is_checked and (missed := self._share_beyond(own, other)) > self._tolerance:
                self.gaps.append(
                    f"{missed:.0%} of it has {column.name!r} outside the range "
                    f"{column.values.min():g} to {column.values.max():g}"
                )
            elif self._varies_in_both_arms(own):
                slopes[own] = other
            elif own.values.min() < own.values.max():
                self._unaffordable.append(column.name)
        is_optional = self._is_own and self._is_experiment
        reserved = _UNITS_FOR_OWN_SLOPES if is_optional else UNITS_PER_EFFECT
        room = (self._units - reserved) // _UNITS_PER_SLOPE
        room -= sum(term.width for term in self.modifiers)
        has_room = (
            self._units >= _PLENTY or len(slopes) <= room or numeric_rank(list(slopes)) <= room
        )
        if not (with_slopes and has_room):
            self._unaffordable += [column.name for column in slopes]
            return
        for own, other in slopes.items():
            centre = np.array([self.population.mean(other.values)])
            self.modifiers[Term(own, centre)] = Term(other, centre)

    def _varies_in_both_arms(self, column: Column) -> bool:
        if self._units > UNITS_PER_EFFECT and not column.shows_repeats():
            return True
        return self._arms.varying_in(column, UNITS_PER_EFFECT) >= UNITS_PER_EFFECT

    def _share_beyond(self, own: Column, other: Column) -> float:
        def share_outside(low: Any, high: Any) -> float:
            return self.population.mean((other.values < low) | (other.values > high))

        share = share_outside(own.ordered_glimpse[0], own.ordered_glimpse[-1])
        return share if share <= self._tolerance else share_outside(*own.ends)
