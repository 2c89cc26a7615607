"""Predicted beside measured effects, by quantile of the prediction."""

import numpy as np
import pandas as pd

from repairkit.uplift.payoffs import average_effect_of
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array


def calibration_table(
    scored: ScoredExperiment, effects: Array, bins: int, level: float
) -> pd.DataFrame:
    """Return one row for each quantile. Tied predictions share one, so there may be fewer."""
    shares = scored.experiment.shares
    cuts = np.arange(1, bins) / bins
    edges = np.quantile(effects, cuts, weights=shares, method="inverted_cdf")
    places = np.searchsorted(edges, effects)
    table = []
    for place in np.unique(places[shares > 0]):
        rows = np.flatnonzero(places == place)
        measured = average_effect_of(scored, rows).at(level)
        predicted = np.average(effects[rows], weights=shares[rows])
        table.append((len(rows), predicted, measured.estimate, *measured.interval))
    return pd.DataFrame(table, columns=["rows", "predicted", "measured", "low", "high"])
