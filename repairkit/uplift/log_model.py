"""What the log says about outcomes, and about who is in it."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from repairkit.uplift.encoding import Covariates, Encoding
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import evenly_spaced
from repairkit.uplift.overlap import KnownArms
from repairkit.uplift.reach import SEARCHED_ROWS, describe_unreached
from repairkit.uplift.reading import as_experiment, read_outcomes
from repairkit.validation import Array

#: More rows than this in an arm barely lower the experiment's noise any further.
_MOST_ARM_ROWS = 100_000


class LogModel:
    """Boosted trees for the outcome in each arm of the log, and a sample of its people.

    It uses the columns that ``like`` has too.
    """

    def __init__(self, log: Any, treated: Any, seed: int, like: Covariates | None = None) -> None:
        if not isinstance(log, tuple | list) or len(log) != 3:
            raise TypeError(
                "log must be a tuple (X, y, treatment), or the log_model_ of an earlier fit; "
                f"got {type(log).__name__}."
            )
        X, y, treatment = log
        covariates = Covariates(X, "observational", like)
        rows = as_experiment(
            read_outcomes("observational", covariates.n_rows, treated, y=y, treatment=treatment)
        )
        self._encoding = Encoding(covariates)
        people = self._encode(covariates)
        self._people = people[evenly_spaced(len(people), SEARCHED_ROWS)]
        self._logged_arms = KnownArms(people, rows.treated)
        self._arms = []
        for arm in (0, 1):
            members = np.flatnonzero(rows.treated == arm)
            members = members[evenly_spaced(len(members), _MOST_ARM_ROWS)]
            trees = HistGradientBoostingRegressor(random_state=seed)
            self._arms.append(trees.fit(people[members], rows.outcome[members]))

    def predict(self, covariates: Covariates) -> Array:
        """Return the outcome midway between the arms, and the difference of the arms."""
        people = self._encode(covariates)
        untreated, treated = (trees.predict(people) for trees in self._arms)
        return np.array([(treated + untreated) / 2, treated - untreated])

    def require_separate(self, covariates: Covariates, experiment: Experiment) -> None:
        """Refuse an experiment whose rows are in the log."""
        if self._logged_arms.overlaps(self._encode(covariates), experiment):
            raise ValueError(
                "The log seems to hold rows of the experiment: people with the same X have the "
                "same arm in both, far more often than chance allows. That would overstate the "
                "gain. Take the experiment's rows out of the log."
            )

    def unreached(self, covariates: Covariates) -> list[str]:
        """Return a sentence on the log's people who have no like in ``covariates``, if any."""
        return describe_unreached(self._people, self._encode(covariates), self._encoding.describe)

    def _encode(self, covariates: Covariates) -> Array:
        # Trees need a column, even if none of X's varies.
        columns = self._encoding(covariates)
        return columns.T if len(columns) else np.zeros((covariates.n_rows, 1))
