"""A sample's regression with one effect for all rows, on which standardising builds."""

import numpy as np

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression import Specification
from repairkit.tables.standardising.covariates import exact_offsets, with_strata
from repairkit.validation import Array


def plain_specification(sample: Sample, covariates: list[Column] | None = None) -> Specification:
    """Return the regression of the outcome, and under non-compliance of the treatment too."""
    outcomes = [sample.outcome]
    if sample.assignment and sample.treatment:
        outcomes.append(sample.treatment)
    covariates = with_strata(sample) if covariates is None else covariates
    exact = list(map(exact_offsets, covariates))
    return Specification(sample, outcomes, exact, (), row_weights(sample))


def row_weights(sample: Sample) -> Array | None:
    """Return each row's weight over the chance of the arm that it got."""
    weights = sample.weights.values.astype(float, copy=False) if sample.weights else None
    if not (sample.propensity and sample.randomised):
        return weights
    doses, chances = sample.randomised.values, sample.propensity.values.astype(float, copy=False)
    # This is the chance for a treated row, and 1 less it for the others.
    own_chances = np.abs((doses < doses.max()) - chances)
    return np.asarray((1.0 if weights is None else weights) / own_chances)
