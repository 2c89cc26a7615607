"""One sample's average effect, with what each independent unit adds to it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from repairkit.tables.first_stage import FirstStage
from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import quote
from repairkit.tables.regression import Fit, Specification, fit_regression
from repairkit.tables.regression.specification import Rows
from repairkit.tables.standardising.common_effect import plain_specification
from repairkit.tables.standardising.covariates import with_codes_as_levels
from repairkit.tables.standardising.fitting import fit_standardised
from repairkit.tables.standardising.imbalance import Allowance
from repairkit.tables.standardising.plan import Standardisation
from repairkit.tables.standardising.population import NEGLIGIBLE_SHARE, Population
from repairkit.tables.standardising.uncertainty import dof_under_skew, joint_dof, population_scores
from repairkit.tables.standardising.unseen_weights import unseen_weights
from repairkit.validation import Array

#: An assignment's effect on the treatment is rounding below this share of the treatment's range.
_NO_UPTAKE = 1e-12


class Scores(NamedTuple):
    """What some units of one table add to an estimate's error. Units are on the last axis."""

    table: str
    units: Rows
    values: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Effect:
    """An estimate. Its variance is the sum of its squared scores.

    Attributes
    ----------
    scores : list of Scores
        At most one for each table. Two effects covary through the units that they share.
    specification, fit : Specification, Fit
        The regression behind it.
    first_stage : FirstStage or None
        Under non-compliance, how well the assignment's effect on the treatment is known.
    population : Population or None
        Whom it is for, or None if it was not standardised.
    gaps, absent
        As in `Standardisation`.
    allowance : Allowance
        What its scores allow for, since the regression could not remove it.
    """

    coef: float
    se: float
    dof: float
    scores: list[Scores]
    specification: Specification
    fit: Fit
    first_stage: FirstStage | None = None
    population: Population | None = None
    gaps: tuple[str, ...] = ()
    absent: tuple[object, ...] = ()
    allowance: Allowance = field(default_factory=Allowance)


def estimate_effect(sample: Sample, population: Population, units: Rows = slice(None)) -> Effect:
    """Return a sample's estimate of a population's average effect, as far as counts allow.

    If the sample is part of a larger one, ``units`` says which of that one's units it has.
    """
    if not (sample.covariates or sample.strata):
        return replace(plain_effect(sample, units), population=population)
    if not (fitted := fit_standardised(sample, population)):
        gaps = ("its arms share too few combinations of the covariates",)
        return replace(plain_effect(sample, units), population=population, gaps=gaps)
    plan, fit, allowance = fitted
    scores = [_own_scores(sample, units, fit, allowance.factor)]
    dof = dof_under_skew(fit.dof, fit.skewness)
    if plan.modifiers and population.sample:
        mix, mix_dof = population_scores(plan.population, plan.modifiers, fit)
        dof = joint_dof(fit.scores[0] @ fit.scores[0], dof, mix[0] @ mix[0], mix_dof)
        if population.is_of(sample):
            mix[:, units] += scores.pop().values
        scores.append(Scores(population.sample.name, slice(None), mix))
    return replace(
        _effect(plan.specification, fit, scores, dof),
        population=_named(plan, population),
        gaps=tuple(plan.gaps),
        absent=tuple(plan.absent),
        allowance=allowance,
    )


def plain_effect(sample: Sample, units: Rows = slice(None)) -> Effect:
    """Return the least-squares coefficient, with one effect for all rows."""
    try:
        specification = plain_specification(sample, with_codes_as_levels(sample))
        fit = fit_regression(specification)
    except ValueError:
        # A slope on whole numbers may fit where their levels do not.
        specification = plain_specification(sample)
        fit = fit_regression(specification)
    dof = dof_under_skew(fit.dof, fit.skewness)
    return _effect(specification, fit, [_own_scores(sample, units, fit)], dof)


def _own_scores(sample: Sample, units: Rows, fit: Fit, widening: float = 1.0) -> Scores:
    factor = widening * unseen_weights(sample)
    return Scores(sample.name, units, fit.scores if factor == 1 else fit.scores * factor)


def _effect(specification: Specification, fit: Fit, scores: list[Scores], dof: float) -> Effect:
    """Return the first coefficient, or under non-compliance its ratio to the second."""
    sample, coef, first_stage = specification.sample, float(fit.coefs[0]), None
    if sample.assignment and sample.treatment:
        uptake, taken = float(fit.coefs[1]), sample.treatment.values
        if abs(uptake) <= _NO_UPTAKE * (float(taken.max()) - float(taken.min())):
            raise sample.assignment.error(
                f"does not change {sample.treatment.name!r} at all, so there are no compliers."
            )
        coef /= uptake
        linearised = np.array([[1, -coef], [0, 1]]) / uptake
        scores = [part._replace(values=linearised @ part.values) for part in scores]
        covariance = np.sum([part.values @ part.values.T for part in scores], axis=0)
        first_stage = FirstStage.of(uptake, covariance)
    scores = [part._replace(values=part.values[0]) for part in scores]
    se = sum(float(part.values @ part.values) for part in scores) ** 0.5
    return Effect(
        coef=coef,
        se=se,
        dof=dof,
        scores=scores,
        specification=specification,
        fit=fit,
        first_stage=first_stage,
    )


def _named(plan: Standardisation, whole: Population) -> Population:
    """Return the plan's population, under a name that says what it lost."""
    population = plan.population
    if population.weights is None or not plan.narrowed:
        return population
    lost = whole.mean(population.weights == 0)
    if lost <= NEGLIGIBLE_SHARE:
        return population
    levels = f"levels of {quote(plan.narrowed)} that lack an arm"
    return replace(population, name=f"{whole.name}, less the {lost:.0%} in {levels}")
