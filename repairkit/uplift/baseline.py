"""A guess at each person's outcome, which takes the noise out of the experiment's scores."""

import numpy as np
from numpy.typing import NDArray

from repairkit.uplift.basis import Basis
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.features import RowFeatures, blocks_of
from repairkit.validation import Array

#: Prior variances of a column's coefficient, as shares of the noise. The range covers outcomes
#: that X does not predict at all, and those that it determines.
_PRIOR_SHARES = np.logspace(-5, 3, 17)
#: The log's guess at the outcome is worth many columns, and needs almost no shrinking.
_LOG_VARIANCE = 100.0
#: Likewise for the old model's errors of level and of scale.
_EFFECT_SCALES = (10.0, 10.0)


def fit_baseline(
    basis: Basis, features: RowFeatures, experiment: Experiment, folds: list[NDArray[np.intp]]
) -> tuple[Array, Array, Array]:
    """Return a ridge regression's coefficients, and each row's outcome and effect by other folds.

    Cross-validation picks the penalty. The log enters as one more term, so a log that is
    confounded, or in another unit, costs precision at most. The old model's level and scale are
    fitted alongside, or one that is far off would drown the outcome.
    """
    surprise = experiment.surprise
    target = experiment.outcome - surprise * features.reference
    scales = np.sqrt(basis.variances)
    scales[basis.predictions] = np.sqrt([1.0, _LOG_VARIANCE, 1.0])[: 1 + len(features.logged)]
    level = experiment.shares @ target
    scales = np.r_[scales, _EFFECT_SCALES]

    def products(rows: NDArray[np.intp]) -> Array:
        terms = basis(features.take(rows))
        effects = terms[: len(_EFFECT_SCALES)] * surprise[rows]
        table = np.vstack([terms, effects, target[rows] - level])
        table *= np.sqrt(experiment.shares[rows] * len(experiment))
        return table @ table.T

    sums = np.array([sum(products(fold[at]) for at in blocks_of(len(fold))) for fold in folds])
    gram, moment = sums[:, :-1, :-1], sums[:, :-1, -1]
    paths = _ridge_paths(gram.sum(axis=0) - gram, moment.sum(axis=0) - moment, scales)
    errors = np.vecdot(paths @ gram - 2 * moment[:, None], paths).sum(axis=0)
    coefs, errors_of_old = np.split(paths[:, np.argmin(errors)], [-len(_EFFECT_SCALES)], axis=1)
    coefs[:, 0] += level
    outcomes, effects = np.empty(len(experiment)), features.reference.copy()
    for rows, own, (shift, slope) in zip(folds, coefs, errors_of_old, strict=True):
        held_out = features.take(rows)
        outcomes[rows] = basis.combine(own, held_out)
        effects[rows] += shift + slope * basis.standardised(held_out)[0]
    return coefs.mean(axis=0), outcomes, effects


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
