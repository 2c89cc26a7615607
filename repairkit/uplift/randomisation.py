"""A check that no column of X tells who was treated better than the stated chances do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from repairkit.tables.reading.column import Column
from repairkit.uplift.experiment import Experiment

#: The chance of refusing a sound experiment, over all of its columns.
_FALSE_ALARM_RATE = 1e-5
#: A group needs so many independent units to be tested. From there on, the mean of its binomial
#: deviance is under the second figure.
_LEAST_UNITS, _DEVIANCE_MEAN = 5, 1.25
_DECILES = np.linspace(0.1, 0.9, 9)


def require_randomised(columns: list[Column], experiment: Experiment) -> None:
    """Refuse a column whose levels, or deciles, have implausible numbers of treated rows."""
    for column in columns:
        for groups in _groupings(column):
            if _chance_of_imbalance(groups, experiment) < _FALSE_ALARM_RATE / (2 * len(columns)):
                raise column.error(_explanation(groups, experiment))


def _groupings(column: Column) -> Iterator[NDArray[np.intp]]:
    if column.labels is not None:
        yield column.values.astype(np.intp) + 1
        return
    glimpse = column.glimpse().astype(float)
    distinct = len(np.unique(glimpse))
    if distinct < len(glimpse):
        yield pd.factorize(column.values)[0] + 1
    if distinct > len(_DECILES):
        edges = np.quantile(glimpse[np.isfinite(glimpse)], _DECILES)
        yield np.searchsorted(edges, column.values)


def _chance_of_imbalance(groups: NDArray[np.intp], experiment: Experiment) -> float:
    """Return a p-value that holds whether rows or whole clusters were assigned."""
    rows = np.bincount(groups)
    squares = rows
    if experiment.clusters is not None:
        cells, sizes = np.unique(experiment.clusters * len(rows) + groups, return_counts=True)
        squares = np.bincount(cells % len(rows), sizes**2, len(rows))
    units = rows**2 / np.maximum(squares, 1)
    tested = units >= _LEAST_UNITS
    seen, due = (
        np.bincount(groups, values)[tested] / rows[tested]
        for values in (experiment.treated, experiment.chance)
    )
    deviance = (
        2 * units[tested] @ (special.rel_entr(seen, due) + special.rel_entr(1 - seen, 1 - due))
    )
    return float(special.chdtrc(max(tested.sum(), 1), deviance / _DEVIANCE_MEAN))


def _explanation(groups: NDArray[np.intp], experiment: Experiment) -> str:
    rows, treated = np.bincount(groups), np.bincount(groups, experiment.treated)
    # A threshold on a number leaves one decile with both arms.
    if np.sum((treated > 0) & (treated < rows)) <= (np.count_nonzero(rows) > 2):
        return (
            "determines the treatment, so people with the same value cannot be compared. Remove it "
            "from X. If it names groups that were assigned whole, pass it as cluster=."
        )
    return (
        "predicts the treatment far better than chance allows. If the chance of treatment "
        "depended on it, pass each row's as propensity=. If groups were assigned whole, pass "
        "cluster=. If it was measured after the treatment, remove it from X."
    )
