"""What a fitted correction can do."""

from abc import ABC, abstractmethod

import numpy as np

from repairkit.model.targets import gain
from repairkit.uplift.payoffs import Uncertain, cross_fitted, targeting_value
from repairkit.uplift.scored import ScoredExperiment
from repairkit.validation import Array


class Correction(ABC):
    """A new model that was fitted on an experiment, and is judged on the same rows."""

    #: How the gain is measured, in words for the report.
    method: str

    def __init__(self, scored: ScoredExperiment) -> None:
        self.scored = scored

    @property
    @abstractmethod
    def by_fold(self) -> Array:
        """The new effects at the experiment's rows, fitted without each fold: (folds, rows)."""

    @property
    def fitted(self) -> Array:
        """The new effects at the experiment's rows."""
        # Taken from the old effects, so that a model that is left alone is so to the last digit.
        old = self.scored.features.reference
        return np.asarray(old + (self.by_fold - old).mean(axis=0))

    def gain_over_old(self) -> Uncertain:
        """Return the fall in mean squared error from the old model."""
        old = self.scored.features.reference
        return cross_fitted(gain, self.scored, old, self.fitted, self.by_fold, old)

    def gain_over_constant(self) -> Uncertain:
        """Return the fall from giving everyone the experiment's average effect."""
        scored = self.scored
        average, averages = np.array(scored.average_effect), scored.average_without_each_fold()
        return cross_fitted(gain, scored, average, self.fitted, self.by_fold, averages)

    def value_of_targeting(self, cost: float) -> Uncertain:
        """Return what treating by the new model gains. It jumps, so Stein's terms never apply."""
        old = self.scored.features.reference
        return cross_fitted(targeting_value(cost), self.scored, old, self.fitted, self.by_fold, old)
