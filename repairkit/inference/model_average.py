"""The posterior mean over a list of priors, each weighted by how well it explains the data."""

from dataclasses import dataclass

import numpy as np

from repairkit.inference.jacobian import Jacobian
from repairkit.validation import Array

#: A smaller weight counts for nothing, and arithmetic near underflow is many times slower.
_LEAST_LOG_WEIGHT = -200.0


@dataclass(frozen=True, eq=False)
class Average:
    """A weighted mean of what K models say.

    Attributes
    ----------
    weights : ndarray of shape (..., K)
        The posterior chance of each model.
    mean : ndarray of shape (..., d)
    deviations : ndarray of shape (..., K, d)
        Each model's value less the mean.
    log_total : ndarray
        The log of the weights' sum before they were normalised.
    """

    weights: Array
    mean: Array
    deviations: Array
    log_total: Array

    def spread(self, gradients: Array | None = None) -> Jacobian:
        """Return the covariance of the models' values with ``gradients``, or with themselves.

        With the gradients of the log weights, that is what the moving weights add to the
        derivative of the mean.
        """
        other = self.deviations if gradients is None else gradients
        weighted = self.weights[..., None] * self.deviations
        return Jacobian.of_factors(np.zeros(self.mean.shape[-1]), weighted, other)


def average(log_weights: Array, values: Array) -> Average:
    """Average ``values``, of shape (..., K, d), by each model's log prior plus log likelihood."""
    best = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(np.maximum(log_weights - best, _LEAST_LOG_WEIGHT))
    total = weights.sum(axis=-1, keepdims=True)
    weights /= total
    mean = (weights[..., None, :] @ values)[..., 0, :]
    return Average(weights, mean, values - mean[..., None, :], (best + np.log(total))[..., 0])
