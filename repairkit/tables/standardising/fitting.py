"""The richest standardising regression that a sample can bear."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression import Fit, fit_regression
from repairkit.tables.standardising.bends import find_bends
from repairkit.tables.standardising.cells import Cells, crossed_covariates
from repairkit.tables.standardising.compared import Compared
from repairkit.tables.standardising.copies import FEW_LEVELS
from repairkit.tables.standardising.covariates import with_codes_as_levels, with_strata
from repairkit.tables.standardising.imbalance import Allowance, Imbalance
from repairkit.tables.standardising.plan import Standardisation
from repairkit.tables.standardising.population import Population
from repairkit.tables.standardising.products import find_products

#: At most so many imbalances of an experiment are adjusted for. Its error allows for any others.
_MAX_REFITS = 3
#: With fewer degrees of freedom, and fewer than one for so many units, a fit rests on a few rows.
_FEW_DOF = 10
#: A large log is tried for bends on about this many rows, and a straight one gets them this often.
_TRIAL_ROWS, _FALSE_BEND_RATE = 100_000, 0.02


class Fitted(NamedTuple):
    """A plan, its regression, and the bias that this may leave."""

    plan: Standardisation
    fit: Fit
    allowance: Allowance = Allowance()


def fit_standardised(sample: Sample, population: Population) -> Fitted | None:
    """Return a sample's regression for a population, unless none with an interaction fits."""
    covariates = with_codes_as_levels(sample, population.n_rows)
    cells = crossed_covariates(sample, covariates, population)
    fitted = _fit(sample, covariates, cells, population)
    if not fitted or (_rests_on_few_rows(fitted.fit) and not population.is_of(sample)):
        # Few rows may share all their levels with a narrow population. A sum of terms uses all.
        as_read = {column.name: column for column in with_strata(sample)}
        plainer = [as_read[at.name] if at.n_levels > FEW_LEVELS else at for at in covariates]
        other = _fit(sample, plainer, [], population) if cells or plainer != covariates else None
        if not fitted or (other and _is_steadier(other, fitted)):
            fitted, covariates, cells = other, plainer, []
    if not fitted:
        return None
    imbalance = Imbalance(sample, covariates, population, fitted.fit)
    # A log's chances follow nearly everything, so it gets the allowance alone.
    for _ in range(_MAX_REFITS if sample.name == "experimental" else 0):
        split = imbalance.evident_split(cells)
        found = split.as_cells(sample, population) if split else None
        refitted = _fit(sample, covariates, [*cells, found], population) if found else None
        if not (found and refitted) or refitted.plan.gaps != fitted.plan.gaps:
            break
        fitted, cells = refitted, [*cells, found]
        imbalance = Imbalance(sample, covariates, population, fitted.fit)
    return fitted._replace(allowance=imbalance.allowance())


def _fit(
    sample: Sample, covariates: list[Column], cells: list[Cells], population: Population
) -> Fitted | None:
    for plan in _plans(sample, covariates, cells, population):
        # Counts cannot foresee every way in which an interaction is not identified.
        with suppress(ValueError):
            fit = fit_regression(plan.specification)
            if plan.leans:
                # The sum of the changes from leaving out each unit is the jackknife's bias.
                fit = replace(fit, coefs=fit.coefs + fit.scores.sum(axis=1))
            # The interval rests on the experiment, which keeps its bends at any cost in width.
            is_bent = len(plan.population.columns) > len(population.columns)
            if sample.name == "experimental" or not (is_bent and _rests_on_few_rows(fit)):
                return Fitted(plan, fit)
    return None


def _rests_on_few_rows(fit: Fit) -> bool:
    return fit.dof < min(_FEW_DOF, fit.n_units / _FEW_DOF)


def _is_steadier(one: Fitted, other: Fitted) -> bool:
    return one.fit.dof > 2 * other.fit.dof and one.plan.gaps == other.plan.gaps


def _plans(
    sample: Sample, covariates: list[Column], cells: list[Cells], population: Population
) -> Iterator[Standardisation]:
    """Yield the plans to try, from the richest down."""
    straight = Standardisation(sample, covariates, cells, population, with_slopes=True)
    if straight.modifiers and not population.is_of(sample):
        compared = Compared(sample, straight.modifiers, straight.population)
        discrete = {column.name for column in covariates if column.labels}
        crossed = discrete.intersection(cells[0].names if cells else ())
        bends, products = find_bends(compared), find_products(compared, crossed)
        # The counts may bear one kind of term where they cannot bear both.
        tries = [bends + products, bends, products] if bends and products else [bends + products]
        for added in tries if tries[0] and not _is_large_and_straight(sample, population) else ():
            columns = population.columns | {own.name: other for own, other in added}
            wider = [*covariates, *(own for own, _ in added)]
            bent = Standardisation(sample, wider, cells, replace(population, columns=columns), True)
            if bent.gaps == straight.gaps:
                yield bent
    yield straight
    yield Standardisation(sample, covariates, cells, population, with_slopes=False)


def _is_large_and_straight(sample: Sample, population: Population) -> bool:
    """Return whether a part of a large log shows that bends, which are slow, change nothing."""
    if sample.name == "experimental" or sample.n_rows <= 2 * _TRIAL_ROWS:
        return False
    part = sample.subset(np.arange(0, sample.n_rows, sample.n_rows // _TRIAL_ROWS | 1))
    covariates = with_codes_as_levels(part, population.n_rows)
    cells = crossed_covariates(part, covariates, population)
    plans = list(_plans(part, covariates, cells, population))
    try:
        bent, straight = (fit_regression(plan.specification) for plan in (plans[0], plans[-2]))
    except ValueError:
        return False
    change, noise = bent.coefs[0] - straight.coefs[0], np.linalg.norm(bent.scores - straight.scores)
    return bool(abs(change) <= -special.stdtrit(bent.dof, _FALSE_BEND_RATE / 2) * noise)
