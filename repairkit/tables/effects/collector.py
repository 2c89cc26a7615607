"""Many estimates from one table, with the covariance that their shared units create."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from repairkit.tables.regression.specification import Indices, Rows
from repairkit.tables.standardising import Effect
from repairkit.validation import Array

#: A dense covariance of this many effects takes 200 MB.
MAX_CORRELATED = 5000
#: Under non-compliance, each error is widened until it covers the exact interval at this rate.
_ERROR_RATE = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimates:
    """The estimates of d effects. One that could not be made is NaN, with an infinite error.

    Attributes
    ----------
    coef, se, dof : ndarray of shape (d,)
    covariance : ndarray of shape (d, d), or None
        None if the effects share no rows or clusters.
    reasons : dict
        Why each missing estimate is missing, by label.
    """

    coef: Array
    se: Array
    dof: Array
    covariance: Array | None
    reasons: dict[Hashable, str]


class Collector:
    """Gathers one table's effects, of which it keeps only the scores that a covariance needs.

    ``n_units`` gives the number of units of each table, or is empty if no two effects share one.
    """

    def __init__(self, labels: list[Hashable], n_units: Mapping[str, int]) -> None:
        if n_units and len(labels) > MAX_CORRELATED:
            raise ValueError(
                f"There are {len(labels):,} effects, and at most {MAX_CORRELATED:,} may share a "
                "control or clusters. Merge some segments."
            )
        self._labels, self._places = labels, {label: at for at, label in enumerate(labels)}
        self._ids: dict[str, Indices] = {}
        self._n_ids = 0
        for table, count in n_units.items():
            self._ids[table], self._n_ids = np.arange(count) + self._n_ids, self._n_ids + count
        self._figures = np.tile([[np.nan], [np.inf], [np.inf]], len(labels))
        self._scores = [(np.empty(0), np.empty(0, dtype=np.intp))] * len(labels)
        self.reasons: dict[Hashable, str] = {}

    def add(self, label: Hashable, effect: Effect, units: Mapping[str, Rows]) -> None:
        """Take an effect, whose scores are for the given units of each table."""
        place, widening = self._places[label], _widening(effect)
        self._figures[:, place] = effect.coef, effect.se * widening, effect.dof
        if self._ids:
            ids = [self._ids[part.table][units[part.table]][part.units] for part in effect.scores]
            values = np.concatenate([part.values for part in effect.scores]) * widening
            self._scores[place] = values, np.concatenate(ids)

    def estimates(self) -> Estimates:
        """Return all effects."""
        covariance = None
        if self._ids:
            values, ids = map(np.concatenate, zip(*self._scores, strict=True))
            edges = np.cumsum([0, *(len(at) for at, _ in self._scores)])
            scores = sparse.csr_array((values, ids, edges), shape=(len(self._labels), self._n_ids))
            products = scores @ scores.T
            if products.count_nonzero() > np.count_nonzero(products.diagonal()):
                covariance = products.toarray()
        coef, se, dof = self._figures
        return Estimates(coef=coef, se=se, dof=dof, covariance=covariance, reasons=self.reasons)


def _widening(effect: Effect) -> float:
    if effect.first_stage is None:
        return 1.0
    margin = -special.stdtrit(effect.dof, _ERROR_RATE / 2) * effect.se
    reach = max(effect.first_stage.reach(margin, effect.se))
    if reach == np.inf:
        raise ValueError("The assignment changes the treatment too little to bound its effect.")
    return float(reach / margin)
