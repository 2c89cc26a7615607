"""A guess at each person's outcome, which takes the noise out of the experiment's scores."""

import numpy as np
from numpy.typing import NDArray

from repairkit.uplift.basis import Basis
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import RowFeatures
from repairkit.validation import Array

#: Prior variances of a column's coefficient, as shares of the noise. The range covers outcomes
#: that X does not predict at all, and those that it determines.
_PRIOR_SHARES = np.logspace(-5, 3, 17)
#: The log's guess at the outcome is worth many columns, and needs almost no shrinking.
_LOG_VARIANCE = 100.0


def fit_baseline(
    basis: Basis, features: RowFeatures, experiment: Experiment, folds: list[NDArray[np.intp]]
) -> tuple[Array, Array]:
    """Return a ridge regression's coefficients, and its guess for each row from the other folds.

    Cross-validation picks the penalty. The log enters as one more term, so a log that is
    confounded, or in another unit, costs precision at most.
    """
    target = experiment.outcome - experiment.surprise * features.reference
    scales = np.sqrt(basis.variances)
    scales[basis.predictions] = np.sqrt([1.0, _LOG_VARIANCE, 1.0])[: 1 + len(features.logged)]
    level = experiment.shares @ target
    roots = np.sqrt(experiment.shares * len(experiment))
    gram, moment = basis.moments(features, roots, roots * (target - level), folds)
    paths = _ridge_paths(gram.sum(axis=0) - gram, moment.sum(axis=0) - moment, scales)
    errors = np.vecdot(paths @ gram - 2 * moment[:, None], paths).sum(axis=0)
    coefs = paths[:, np.argmin(errors)]
    coefs[:, 0] += level
    guesses = np.empty(len(experiment))
    for rows, own in zip(folds, coefs, strict=True):
        guesses[rows] = basis.combine(own, features.take(rows))
    return coefs.mean(axis=0), guesses


def _ridge_paths(gram: Array, moment: Array, scales: Array) -> Array:
    """Return coefficients of shape (folds, penalties, terms). The constant is not penalised."""
    count = np.maximum(gram[:, :1, 0], np.finfo(float).tiny)
    means, level = gram[:, 0] / count, moment[:, :1] / count
    centred = gram - gram[:, 0, :, None] * means[:, None]
    sizes, shapes = np.linalg.eigh(centred * np.outer(scales, scales))
    along = (scales * (moment - gram[:, 0] * level))[:, None] @ shapes
    paths = scales * (along / (sizes[:, None] + 1 / _PRIOR_SHARES[:, None]) @ shapes.mT)
    paths[..., 0] = level - np.vecdot(paths, means[:, None])
    return np.asarray(paths)
