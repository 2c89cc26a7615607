"""Broken lines in the numeric covariates along which a sample and a population differ."""

import numpy as np

from repairkit.tables.reading.column import Column
from repairkit.tables.regression import Term
from repairkit.tables.standardising.compared import MAX_SHIFTED, Compared
from repairkit.validation import Array

#: The lines may bend at these quantiles of the population, with enough rows on both sides.
_KNOTS, _ROWS_BEYOND = (0.1, 0.35, 0.65, 0.9), 60


def find_bends(compared: Compared) -> list[tuple[Column, Column]]:
    """Return each bend on the sample's rows and on the population's: none, unless they differ."""
    places = {term: span.start for term, span in compared.spans.items() if term.levels is None}
    scores, n_rows, bends = _differences(compared), compared.sample.n_rows, []
    least = compared.least_difference(2 * len(places))
    differing = [term for term, at in places.items() if scores[at] > least]
    for term in sorted(differing, key=lambda term: -scores[places[term]])[:MAX_SHIFTED]:
        own, other = compared.own[places[term]], compared.other[places[term]]
        knots = np.quantile(other, _KNOTS, weights=compared.other_shares, method="inverted_cdf")
        bends += [
            (_bend(term, knot), _bend(compared.modifiers[term], knot))
            for knot in np.unique(knots)
            if _ROWS_BEYOND <= np.mean(own > knot) * n_rows <= n_rows - _ROWS_BEYOND
        ]
    return bends


def _differences(compared: Compared) -> Array:
    """Return the larger z² of each column's differences in mean and in mean square."""
    means, variances = compared.means, compared.variances
    own, other = (np.square(at - means[:, None]) for at in (compared.own, compared.other))
    gaps = np.square([means, other @ compared.other_shares - variances])
    spreads = np.array([variances, np.square(own - variances[:, None]) @ compared.own_shares])
    return np.asarray((gaps / np.where(spreads > 0, spreads, np.inf)).max(axis=0) / compared.noise)


def _bend(term: Term, knot: float) -> Column:
    column = term.column
    excess = np.maximum(np.subtract(column.values, term.centres[0], dtype=float) - knot, 0)
    return Column(column.sample, (column.name, knot), excess)
