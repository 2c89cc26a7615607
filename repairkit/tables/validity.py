"""Why an experiment may support no interval: few events, unstated clusters, or a curved dose."""

from dataclasses import replace

import numpy as np
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import quote
from repairkit.tables.regression import Specification
from repairkit.tables.regression.least_squares import LeastSquares
from repairkit.tables.regression.specification import spaced_rows
from repairkit.tables.standardising.copies import is_fixed_by
from repairkit.tables.standardising.covariates import value_codes

#: With fewer rows than this off the usual outcome in an arm, no interval holds its level.
LEAST_EVENTS = 10
#: A dose with up to this many values may be arms that were numbered.
_FEW_DOSES = 12
#: The share of straight lines that are taken for curves.
_FALSE_ALARM_RATE = 0.001
#: An indicator whose residual is shorter than this is explained by the other columns.
_EXPLAINED = 1e-6
#: So many rows show whether the values of a covariate fix the dose.
_EXAMINED_ROWS = 8192


def no_verdict_reason(experiment: Sample, specification: Specification) -> str | None:
    """Return why the experiment's interval cannot be trusted, if there is a reason."""
    return too_few_events(experiment) or unstated_clusters(experiment) or curved_dose(specification)


def unstated_clusters(experiment: Sample) -> str | None:
    """Return why the rows are not independent draws, if a number's values got doses as wholes."""
    dose, rows = experiment.randomised, spaced_rows(experiment.n_rows, _EXAMINED_ROWS)
    assert dose is not None
    doses = dose.values[rows]
    for column in () if experiment.cluster else experiment.covariates:
        if found := value_codes(column, len(doses) // 2, rows):
            groups = replace(column, values=found[0], labels=list(found[1]))
            # The few rows of a tiny arm may be alone with their values by chance.
            is_fixed = is_fixed_by(dose.with_numbers(doses), groups)
            if is_fixed and np.count_nonzero(doses != dose.typical_value()) >= LEAST_EVENTS:
                return (
                    f"In the experiment, all rows with one value of {column.name!r} have the same "
                    f"{dose.name!r}, so rows were not randomised one by one. If its values were, "
                    "give it as cluster=. If the treatment sets it, remove it from covariates."
                )
    return None


def curved_dose(specification: Specification) -> str | None:
    """Return why one slope says nothing, if the outcome is not linear in a dose with few values.

    It is a score test of each value's indicator, which allows for unequal noise and clusters.
    """
    sample = specification.sample
    dose, cluster = sample.randomised, sample.cluster
    assert dose is not None
    if len(dose.values_seen) > _FEW_DOSES or dose.two_values():
        return None
    if len(values := np.unique(dose.values)) > _FEW_DOSES:
        return None
    # With three values, the three tests are one.
    tested = values[:1] if len(values) == 3 else values
    indicators = [dose.with_numbers(dose.values == value) for value in tested]
    regression = LeastSquares(replace(specification, outcomes=[sample.outcome, *indicators]))
    sums, squares = np.zeros((2, len(tested)))
    by_cluster = np.zeros((len(tested), cluster.n_levels if cluster else 0))
    for rows in regression.slices():
        residuals = regression.block(rows).responses[2:]
        scores = residuals[0] * residuals[1:]
        sums += scores.sum(axis=1)
        squares += np.vecdot(scores, scores)
        if cluster:
            for totals, row_scores in zip(by_cluster, scores, strict=True):
                np.add.at(totals, cluster.values[rows], row_scores)
    if cluster:
        squares = np.vecdot(by_cluster, by_cluster)
    is_testable = regression.lengths[3:] > _EXPLAINED
    critical = special.ndtri(_FALSE_ALARM_RATE / (2 * len(tested)))
    if not (is_testable & (sums**2 > critical**2 * squares)).any():
        return None
    return (
        f"The outcome {sample.outcome.name!r} is not a straight line in {dose.name!r}, which takes "
        f"the values {quote(values.tolist())}, so no one slope describes it. Keep two values, or "
        "compare each with a control through VectorEvidence.from_frames(control=...)."
    )


def too_few_events(experiment: Sample) -> str | None:
    """Return why no interval holds, if the outcome rarely differs from one value in some arm."""
    outcome, treatment = experiment.outcome, experiment.randomised
    assert treatment is not None
    is_binary = outcome.two_values() is not None
    usual = outcome.typical_value()
    is_usual = outcome.values == usual
    if not is_binary and is_usual.mean() <= 0.5:
        return None
    is_high = treatment.values > treatment.values.mean(dtype=float)
    names = ("treated", "untreated") if treatment.two_values() else ("high-dose", "low-dose")
    for arm, rows in zip(names, (is_high, ~is_high), strict=True):
        size, same = int(rows.sum()), int(is_usual[rows].sum())
        fewest = min(same, size - same) if is_binary else size - same
        if fewest < LEAST_EVENTS:
            found, needed = (
                (
                    f"is binary and takes its rarer value in {fewest}",
                    "events and as many non-events",
                )
                if is_binary
                else (f"differs from {usual:g} in {fewest}", "such events")
            )
            return (
                f"The outcome {outcome.name!r} {found} of the experiment's {size:,} {arm} rows. "
                f"No interval holds its level without {LEAST_EVENTS} {needed} in each arm."
            )
    return None
