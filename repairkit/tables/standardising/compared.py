"""The terms of an effect on some rows of a sample and of a population, side by side."""

import numpy as np
from scipy import special

from repairkit.tables.reading import Sample
from repairkit.tables.regression import Term
from repairkit.tables.regression.specification import load_terms, spaced_rows, spans_of
from repairkit.tables.standardising.population import Population
from repairkit.validation import Array

#: At most so many covariates get bends, or products for their own shifts.
MAX_SHIFTED = 4
#: How often like tables are taken to differ, in a family of comparisons. That costs only a few
#: terms. An experiment's is lax, since the differences that passed at 5% were covered 92%.
_FALSE_ALARM_RATE, _LOG_FALSE_ALARM_RATE = 0.15, 0.005
#: The rows compared: at most so many, and of a sample so many for each of a sampled population's.
_MOST_ROWS, _LEAST_ROWS, _ROWS_PER_MEMBER = 16384, 2048, 4


class Compared:
    """Two tables' columns, centred on the population.

    Attributes
    ----------
    modifiers : dict
        Each term on the sample's rows, and on the population's.
    spans : dict
        Which of the columns are each term's.
    own, other : ndarray of shape (columns, rows)
    own_shares, other_shares : ndarray of shape (rows,)
    means, variances : ndarray of shape (columns,)
        In the sample.
    noise : float
        The variance of the two tables' difference in a mean, for values of variance 1.
    """

    def __init__(self, sample: Sample, modifiers: dict[Term, Term], population: Population) -> None:
        self.sample, self.modifiers = sample, modifiers
        self.spans = dict(spans_of(modifiers))
        most = _MOST_ROWS
        if population.sample:
            most = min(max(_ROWS_PER_MEMBER * population.n_rows, _LEAST_ROWS), most)
        self.own, self.own_shares = _load([*modifiers], Population.of_sample(sample), most)
        self.other, self.other_shares = _load([*modifiers.values()], population, _MOST_ROWS)
        self.means = self.own @ self.own_shares
        self.variances = np.square(self.own - self.means[:, None]) @ self.own_shares
        ours, theirs = (float(at @ at) for at in (self.own_shares, self.other_shares))
        # A given population is exact, however few rows describe it.
        self.noise = ours + (theirs if population.sample else min(theirs, ours))

    def least_difference(self, n_comparisons: int) -> float:
        """Return the z² from which one of so many comparisons counts as a difference."""
        is_experiment = self.sample.name == "experimental"
        rate = _FALSE_ALARM_RATE if is_experiment else _LOG_FALSE_ALARM_RATE
        return float(special.chdtri(1, rate / max(n_comparisons, 1)))


def _load(terms: list[Term], table: Population, most: int) -> tuple[Array, Array]:
    rows = spaced_rows(table.n_rows, most)
    columns = load_terms(terms, rows)
    shares = np.ones(columns.shape[1]) if table.weights is None else table.weights[rows]
    return columns, shares / (shares.sum() or 1)
