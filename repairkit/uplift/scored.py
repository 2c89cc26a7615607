"""An experiment with all that a correction is fitted on, and judged by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from repairkit.uplift.baseline import fit_baseline
from repairkit.uplift.basis import Basis
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import RowFeatures
from repairkit.validation import Array


@dataclass(frozen=True, eq=False)
class ScoredExperiment:
    """The rows, their folds, and for each row a score whose mean is its true effect."""

    experiment: Experiment
    features: RowFeatures
    folds: list[NDArray[np.intp]]
    basis: Basis
    baseline_coefs: Array
    baseline: Array
    scores: Array

    @classmethod
    def of(
        cls, experiment: Experiment, features: RowFeatures, generator: np.random.Generator
    ) -> Self:
        """Score each row against a baseline from the other folds."""
        folds, basis = experiment.folds(generator), Basis(features)
        coefs, baseline, effects = fit_baseline(basis, features, experiment, folds)
        scores = experiment.scores(baseline, effects)
        return cls(experiment, features, folds, basis, coefs, baseline, scores)

    @cached_property
    def average_effect(self) -> float:
        """The experiment's own estimate of the average effect."""
        return float(self.experiment.shares @ self.scores)

    def average_without_each_fold(self) -> Array:
        """Return that estimate with each fold left out in turn, as a column."""
        shares = self.experiment.shares
        totals = np.array([[shares[rows] @ self.scores[rows]] for rows in self.folds])
        sizes = np.array([[shares[rows].sum()] for rows in self.folds])
        return np.asarray((self.average_effect - totals) / (1 - sizes))

    def held_out(self, by_fold: Array) -> Array:
        """Return, from values of shape (folds, rows), each row's from the fit that left it out."""
        values = np.empty(len(self.scores))
        for rows, own in zip(self.folds, by_fold, strict=True):
            values[rows] = own[rows]
        return values
