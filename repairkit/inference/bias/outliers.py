"""Biases of which most lie on a trend, and a few far from it."""

import math

import numpy as np

from repairkit.inference.bias.trend import ridge_posterior
from repairkit.inference.jacobian import Jacobian
from repairkit.model.noise import apply
from repairkit.validation import Array

#: Each model's share of outliers, and the scatter of the rest in typical standard errors. These
#: and the constants below were set on the tuning biases of benchmarks/many_effects.
_SHARES = np.array([[0.1], [0.15]])
_CORES = np.array([[0.0], [0.6]])
#: An outlier follows Cauchy's law, so that no size is a surprise. Its scale is about this many
#: typical standard errors, and at least this many of its own.
_OUTLIER_SIZE, _OUTLIER_ERRORS = 5.0, 2.0
#: An effect that may be an outlier is at its riskiest, so it soon stops counting as pulled in.
_DOUBT_POWER = 3
#: The robust fit allows this scatter, and halves the weight of a gap this many errors away.
_FIT_SCATTER, _FIT_DOUBT = 0.5, 2.0
#: Its reweighting steps. A fixed number keeps it smooth.
_FIT_STEPS = 3


class Outliers:
    """Models in which each gap is, independently, near a robustly fitted trend or far from it.

    The parameters and attributes are those of `Trend`, with one prior for β. The trend moves with
    the gaps, so ``gradient`` is not ``score``. With no terms the trend is zero.

    Attributes
    ----------
    coef : ndarray of shape (..., p)
        The β that the models share.
    is_far : ndarray of shape (..., K, d)
        The posterior chance that each effect is an outlier.
    """

    def __init__(self, gaps: Array, noise: Array, terms: Array, sizes: Array) -> None:
        self._terms = terms
        self.coef, self._coef_slopes, cost = _robust_fit(gaps, noise, terms, sizes)
        residuals = gaps[..., None, :] - self.coef[..., None, :] @ terms
        self._core = noise[..., None, :] + _CORES**2
        width = _OUTLIER_SIZE**2 + _OUTLIER_ERRORS**2 * noise[..., None, :]
        self._tail = width + residuals**2
        self._near_score, self._far_score = -residuals / self._core, -2 * residuals / self._tail
        near = (1 - _SHARES) / np.sqrt(self._core) * np.exp(self._near_score * residuals / 2)
        far = _SHARES * (np.sqrt(2 * width / math.pi) / self._tail)
        self.is_far = far / (near + far)
        self.log_density = np.log(near + far).sum(axis=-1) - cost[..., None]
        self.score = self._near_score + self.is_far * (self._far_score - self._near_score)
        self.gradient = self._in_gaps(self.score)
        self.precision = (1 - self.is_far) ** _DOUBT_POWER / self._core

    def precision_slope(self, weights: Array, stakes: Array) -> Array:
        """Return the gradient of ``weights @ precision @ stakes`` at fixed weights."""
        slopes = _DOUBT_POWER * self.is_far * (self._near_score - self._far_score) * self.precision
        return self._in_gaps((weights[..., None, :] @ slopes) * stakes[..., None, :])[..., 0, :]

    def _in_gaps(self, gradients: Array) -> Array:
        """Turn gradients in the residuals into gradients in the gaps."""
        return np.asarray(gradients - (gradients @ self._terms.mT) @ self._coef_slopes)

    def derivative(self, weights: Array) -> Jacobian:
        """Return the sum of the derivatives of the K scores, with these weights."""
        switching = self.is_far * (self._far_score - self._near_score) ** 2
        bends = (1 - self.is_far) * (switching - 1 / self._core)
        bends += self.is_far * (self._far_score**2 - 2 / self._tail)
        bend = apply(bends.mT, weights)
        return Jacobian.of_factors(bend, -bend[..., None, :] * self._terms, self._coef_slopes)


def _robust_fit(
    gaps: Array, noise: Array, terms: Array, sizes: Array
) -> tuple[Array, Array, Array]:
    """Return β, its derivative in the gaps and its cost, by ridge steps with Student's weights."""
    precision = 1 / (noise + _FIT_SCATTER**2)
    weighted = terms * precision[..., None, :]
    covariance, cost = ridge_posterior(weighted @ terms.mT, sizes)
    slopes = covariance @ weighted
    coef = apply(slopes, gaps)
    residuals = gaps - apply(terms.mT, coef)
    for _ in range(_FIT_STEPS if terms.size else 0):
        pressure = precision * residuals / _FIT_DOUBT**2
        trust = 1 / (1 + pressure * residuals)
        reweighted = weighted * trust[..., None, :]
        covariance, _ = ridge_posterior(reweighted @ terms.mT, sizes)
        coef = apply(covariance, apply(reweighted, gaps))
        residuals = gaps - apply(terms.mT, coef)
        pull = reweighted * (-2 * trust * pressure * residuals)[..., None, :]
        slopes = covariance @ (reweighted + pull - (pull @ terms.mT) @ slopes)
    return coef, slopes, cost
