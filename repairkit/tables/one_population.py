"""The experiment's and the log's estimates, for one and the same population."""

from dataclasses import replace
from typing import Any

from repairkit.tables.reading import Sample, TableRoles
from repairkit.tables.reading.column import quote
from repairkit.tables.regression.specification import Rows
from repairkit.tables.standardising import (
    Effect,
    Population,
    differing_traits,
    estimate_effect,
    plain_effect,
)
from repairkit.validation import check_choice

#: An allowance for bias gets a note if it multiplies a standard error by more than this.
_NOTED_WIDENING = 1.5


def choose_population(
    population: Any, roles: TableRoles, *, has_log: bool, drop: bool
) -> tuple[str | Population, TableRoles]:
    """Return the name of the table that is the population, or a given one, and what to read."""
    log, experiment = roles.observational, roles.experimental
    if experiment.assignment is None:
        log = replace(log, traits=experiment.covariates)
    if population is None:
        population = "experimental"
    if isinstance(population, str):
        check_choice("population", population, ("experimental", "observational", "compliers"))
        if population == "compliers" and experiment.assignment is None:
            raise ValueError("population='compliers' needs assignment=, to say who complied.")
        if population != "observational":
            traits = log.covariates if has_log and experiment.assignment is None else ()
            return "experimental", TableRoles(log, replace(experiment, traits=traits))
    if experiment.assignment is not None:
        raise ValueError(
            "With assignment=, the effect is that on the experiment's compliers, and it cannot be "
            "moved to another population. Leave out population=, or pass the assignment as the "
            "treatment to get the effect of the offer."
        )
    if not isinstance(population, str):
        given = Population.of_frame(population, log if has_log else None, experiment, drop=drop)
        if given.weights is not None:
            # A table of cells and their counts describes a population for an unweighted experiment.
            experiment = replace(experiment, optional=("weights",))
        return given, TableRoles(log, experiment)
    if not has_log:
        raise ValueError("population='observational' needs the log; got None.")
    return population, TableRoles(log, experiment)


def experimental_effect(
    experiment: Sample, population: Population, units: Rows = slice(None)
) -> Effect:
    """Return the experiment's estimate, or refuse a population for which it cannot speak."""
    effect = estimate_effect(experiment, population, units)
    if population.is_of(experiment):
        return replace(effect, gaps=())
    if effect.gaps:
        raise ValueError(
            f"The experiment does not overlap {population.name} enough: {'; '.join(effect.gaps)}. "
            "Keep the part of that population which the experiment reached, merge rare levels, "
            "name only the covariates that change the effect, or leave out population=."
        )
    terms = [column.name for column in (*experiment.covariates, experiment.strata) if column]
    if not (experiment.segment or population.columns.keys() & terms):
        raise ValueError(
            f"The experiment shares no covariates or strata with {population.name}, so nothing "
            "says how the two differ. Name the columns along which the effect may vary."
        )
    return effect


def observational_effect(
    log: Sample, experiment: Sample, population: Population | None, units: Rows = slice(None)
) -> Effect:
    """Return the log's estimate. Where it is not for the population, ``gaps`` say why."""
    if experiment.assignment or population is None:
        return replace(plain_effect(log, units), gaps=("it does not show who would comply",))
    effect = estimate_effect(log, population, units)
    gaps = list(effect.gaps)
    if effect.absent:
        gaps.append(f"nothing gives its mix of {quote(list(effect.absent))}")
    if differing := differing_traits(log, population):
        gaps.append(f"it has another mix of {quote(differing)}, which is not among its covariates")
    return replace(effect, gaps=tuple(gaps))


def population_name(experiment: Sample, population: Population | None) -> str:
    """Return what a report calls the population."""
    assert population is not None
    if not experiment.assignment:
        return population.name
    whole = population.name == Population.of_sample(replace(experiment, weights=None)).name
    return "the compliers" if whole else f"the compliers of {population.name}"


def population_notes(tested: Effect, observed: Effect | None) -> list[str]:
    """Return what a reader must know about whom the two estimates are for."""
    notes = []
    if tested.absent and tested.population:
        notes.append(
            f"The mix of {quote(list(tested.absent))} is not known for {tested.population.name}. "
            "The estimate is carried there along the other covariates only."
        )
    if tested.allowance.factor > _NOTED_WIDENING:
        notes.append(
            f"The experiment's arms differ in {quote(list(tested.allowance.names))} in a way that "
            "the fit does not remove, so the interval is wider, to allow for the bias. If the "
            "chance of treatment followed that, give strata= or propensity= for a shorter one."
        )
    if observed and observed.allowance.factor > _NOTED_WIDENING and not observed.gaps:
        notes.append(
            f"The log's arms differ in {quote(list(observed.allowance.names))} in a way that the "
            "fit does not remove. Its standard error allows for that bias, which is not counted "
            "as confounding."
        )
    if observed and observed.gaps and not tested.first_stage:
        notes.append(
            f"The log cannot be matched to that population: {'; '.join(observed.gaps)}. So the "
            "gap between the two estimates need not be confounding."
        )
    return notes


def study_fields(roles: TableRoles, log: Sample | None, experiment: Sample) -> dict[str, Any]:
    """Return the names and sizes that a `Study` holds."""
    return {
        "outcome": roles.experimental.outcome,
        "treatment": roles.experimental.treatment,
        "experimental_rows": experiment.n_rows,
        "observational_rows": log.n_rows if log else None,
        "experimental_clusters": experiment.n_units if experiment.cluster else None,
    }
