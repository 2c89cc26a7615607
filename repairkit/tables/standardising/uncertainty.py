"""What an average effect's error has beyond the regression's: the population's mix, and skew."""

import numpy as np

from repairkit.tables.regression import Fit, Term
from repairkit.tables.regression.specification import load_terms
from repairkit.tables.standardising.population import Population
from repairkit.validation import Array

#: By Edgeworth's expansion, this squared skewness of a coefficient costs a 95% interval one point.
_HARMLESS_SKEW = 0.04
#: What each further unit of it adds to 1/dof, as set by simulation, and where that stops.
_SKEW_COST, _LEAST_SKEWED_DOF = 0.4, 2.0
#: A block of this many rows stays in the processor's cache.
_BLOCK_ROWS = 16384


def population_scores(
    population: Population, modifiers: dict[Term, Term], fit: Fit
) -> tuple[Array, float]:
    """Return the jackknife scores of the population's mean effect, and their degrees of freedom."""
    terms = {modifiers[term]: coefs for term, coefs in fit.modifier_coefs.items()}
    coefs = np.hstack(list(terms.values()))
    deviations = np.empty((len(coefs), population.n_rows))
    for start in range(0, population.n_rows, _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        deviations[:, rows] = coefs @ load_terms(list(terms), rows)
    cluster, weights = population.sample and population.sample.cluster, population.weights
    if weights is None and not cluster:
        return deviations / (population.n_rows - 1), population.n_rows - 1
    if weights is not None:
        deviations *= weights
    if cluster:
        weights = np.bincount(cluster.values, weights).astype(float)
        deviations = np.array([np.bincount(cluster.values, row) for row in deviations])
    assert weights is not None
    others = weights.sum() - weights
    deviations /= np.where(others > 0, others, 1.0)
    if cluster:
        deviations *= (1 - 1 / cluster.n_levels) ** 0.5
    return deviations, max(weights.sum() ** 2 / (weights @ weights) - 1, 1.0)


def joint_dof(variance: float, dof: float, other_variance: float, other_dof: float) -> float:
    """Return Satterthwaite's degrees of freedom for a sum, but no more than the first term's."""
    joint = (variance + other_variance) ** 2 / (variance**2 / dof + other_variance**2 / other_dof)
    return min(dof, float(joint))


def dof_under_skew(dof: float, skewness: float) -> float:
    """Return the degrees of freedom, lowered if a few units carry a skewed outcome.

    Those few cannot show their own skew, but the residuals of all units can.
    """
    excess = max(skewness**2 - _HARMLESS_SKEW, 0.0)
    lowered = dof / (1 + _SKEW_COST * excess * dof)
    return max(lowered, min(dof, _LEAST_SKEWED_DOF))
