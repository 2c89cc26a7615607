"""Biases that follow a linear trend, with Gaussian scatter around it."""

import numpy as np

from repairkit.inference.jacobian import Jacobian
from repairkit.inference.model_average import average
from repairkit.model.noise import apply
from repairkit.validation import Array


class Trend:
    """K models, gaps ~ N(termsᵀβ, noise + scatter), each averaged over S priors for β.

    Parameters
    ----------
    gaps, noise : ndarray of shape (..., d)
        M − b, and its variances.
    terms : ndarray of shape (..., p, d)
    scatters : ndarray of shape (..., K, d)
        The variance of the biases around the trend.
    sizes : ndarray of shape (..., S, p)
        The prior standard deviation of each coefficient. Zero leaves its term out.
    chances : ndarray of shape (S,)
        The chance of each prior.

    Attributes
    ----------
    log_density : ndarray of shape (..., K)
        The log of the gaps' marginal density, without its factors of 2π.
    score, gradient : ndarray of shape (..., K, d)
        Both are the gradient of ``log_density``.
    precision : ndarray of shape (..., K, d)
        How fast the score pulls a gap back to the trend.
    coefs : ndarray of shape (..., K, p)
        The posterior mean of β.
    prior_weights : ndarray of shape (..., K, S)
        The posterior chance of each prior for β.
    """

    def __init__(
        self, gaps: Array, noise: Array, terms: Array, scatters: Array, sizes: Array, chances: Array
    ) -> None:
        self.precision = 1 / (noise[..., None, :] + scatters)
        self._weighted_terms = self.precision[..., None, :] * terms[..., None, :, :]
        gram = self._weighted_terms @ terms.mT[..., None, :, :]
        self._within, cost = ridge_posterior(gram[..., None, :, :], sizes[..., None, :, :])

        sums = apply(_merge_rows(self._weighted_terms), gaps)
        sums = sums.reshape(*sums.shape[:-1], -1, terms.shape[-2])
        coefs = apply(_merge_rows(self._within), sums).reshape(*sums.shape[:-1], *sizes.shape[-2:])
        self._priors = average(np.log(chances) - cost + apply(coefs, sums) / 2, coefs)
        self.coefs, self.prior_weights = self._priors.mean, self._priors.weights

        misfit = apply(self.precision, gaps**2) - np.log(self.precision).sum(axis=-1)
        self.log_density = self._priors.log_total - misfit / 2
        self.score = self.gradient = self.precision * (self.coefs @ terms - gaps[..., None, :])

    def coef_covariances(self) -> Array:
        """Return the posterior covariance of β under each model."""
        shape = self._within.shape
        within = self.prior_weights[..., None, :] @ self._within.reshape(*shape[:-2], -1)
        return within.reshape(*within.shape[:-2], *shape[-2:]) + self._priors.spread().dense()

    def derivative(self, weights: Array) -> Jacobian:
        """Return the sum of the derivatives of the K scores, with these weights."""
        left = (weights[..., None, None] * self.coef_covariances()) @ self._weighted_terms
        diagonal = -apply(self.precision.mT, weights)
        return Jacobian.of_factors(diagonal, _merge_rows(left), _merge_rows(self._weighted_terms))


def ridge_posterior(gram: Array, sizes: Array) -> tuple[Array, Array]:
    """Return the posterior covariance of β, and what fitting β costs in log density.

    These are mostly thousands of 3 × 3 matrices, on which a call to LAPACK costs ten times the
    work. So the sweep operator inverts them side by side, with the terms on the first axes.
    """
    shape = np.broadcast_shapes(gram.shape[:-2], sizes.shape[:-1])
    count = sizes.shape[-1]
    scales = np.moveaxis(np.broadcast_to(sizes, (*shape, count)), -1, 0).copy()
    outer = scales[:, None] * scales
    swept = np.moveaxis(np.broadcast_to(gram, (*shape, count, count)), (-2, -1), (0, 1)).copy()
    swept *= outer
    cost = np.zeros(shape)
    for at in range(count):
        pivot = 1 + swept[at, at]
        row = swept[at] / pivot
        swept -= swept[:, at, None] * row
        swept[at] = swept[:, at] = row
        swept[at, at] = -1 / pivot
        cost += np.log(pivot) / 2
    swept *= -outer
    return np.moveaxis(swept, (0, 1), (-2, -1)).copy(), cost


def _merge_rows(blocks: Array) -> Array:
    return blocks.reshape(*blocks.shape[:-3], -1, blocks.shape[-1])
