"""A correction by any scikit-learn regressor, through cross-fitting."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from repairkit.uplift.corrections import Correction
from repairkit.uplift.features import RowFeatures
from repairkit.uplift.predictions import predict_effects
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array


class RegressorCorrection(Correction):
    """Fits the scores less the old model once without each fold, and predicts with the mean.

    ``as_table`` turns the columns and the old model's effects into the regressor's X.
    """

    method = "cross-validation, with allowance for folds that train on each other"

    def __init__(
        self,
        scored: ScoredExperiment,
        regressor: Any,
        as_table: Callable[[Array], Any],
        generator: np.random.Generator,
    ) -> None:
        super().__init__(scored)
        self._as_table = as_table
        shares, target = scored.experiment.shares, scored.scores - scored.features.reference
        weights = _weights_for(regressor, shares)
        self.regressors = []
        for held_out in scored.folds:
            rows = np.delete(np.arange(len(target)), held_out)
            copy = _seeded(regressor, generator)
            options = {name: values[rows] for name, values in weights.items()}
            copy.fit(self._table(scored.features.take(rows)), target[rows], **options)
            self.regressors.append(copy)

    def predict(self, features: RowFeatures) -> Array:
        """Return the new effects."""
        return np.asarray(self._predict_each(features).mean(axis=0))

    @cached_property
    def by_fold(self) -> Array:
        return self._predict_each(self.scored.features)

    def _predict_each(self, features: RowFeatures) -> Array:
        table, rows = self._table(features), len(features)
        changes = [predict_effects(each, table, rows, "correction") for each in self.regressors]
        return features.reference + np.array(changes)

    def _table(self, features: RowFeatures) -> Any:
        basis = self.scored.basis
        return self._as_table(np.vstack([features.columns, basis.standardised(features)[0]]).T)


def _seeded(regressor: Any, generator: np.random.Generator) -> Any:
    """Return a clone in which no step draws from the global random state."""
    copy = clone(regressor)
    unset = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**{name: int(generator.integers(2**31)) for name in unset})


def _weights_for(regressor: Any, shares: Array) -> dict[str, Array]:
    """Return the weights, if they vary and the regressor takes them.

    Without them it fits another population a little better. The assessment is weighted either way.
    """
    if np.ptp(shares) and has_fit_parameter(regressor, "sample_weight"):
        return {"sample_weight": shares * len(shares)}
    return {}
