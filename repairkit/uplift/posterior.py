"""The exact posterior of regression coefficients under a mixture of many Gaussian priors.

The log likelihood is ``score @ β − β @ precision @ β / 2``, and β is a sum of independent parts.
Each part draws its prior from a list. Integrating one part out leaves a likelihood of the same
form for the others, so the product of the lists costs little more than its longest pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repairkit.inference.model_average import average
from repairkit.validation import Array


@dataclass(frozen=True, eq=False)
class ScalePriors:
    """K priors for the first few coefficients: their chances, and (K, terms) scales."""

    chances: Array
    scales: Array


@dataclass(frozen=True, eq=False)
class CoefPosterior:
    """The log marginal likelihood, the mean and the covariance. Leading axes count likelihoods.

    The covariance is also the derivative of the mean in the score.
    """

    log_evidence: Array
    mean: Array
    covariance: Array


def posterior(
    precision: Array, score: Array, joint: Sequence[ScalePriors], single: ScalePriors
) -> CoefPosterior:
    """Average over every combination of the priors.

    Parameters
    ----------
    precision, score : ndarray of shapes (..., terms, terms) and (..., terms)
    joint : sequence of ScalePriors
        For each part in turn. A row of scales switches on all of its terms together.
    single : ScalePriors
        For a last part with at most one term. Here the chances have the shape of the scales, and
        what they leave of 1 is the chance of no term.
    """
    if not joint:
        return _at_most_one_term(precision, score, single)
    priors, *later = joint
    own = priors.scales.shape[1]
    rest = max(part.scales.shape[1] for part in (*later, single))
    precision, score = precision[..., None, :, :], score[..., None, :]

    outer = priors.scales[:, :, None] * priors.scales[:, None, :]
    whitened = np.eye(own) + outer * precision[..., :own, :own]
    covariance = outer * np.linalg.inv(whitened)
    mean = _times(covariance, score[..., :own])
    fit = np.vecdot(mean, score[..., :own]) - np.linalg.slogdet(whitened).logabsdet

    # This part gives up `absorbed @ x` of its mean when the later parts take x.
    link = precision[..., :rest, :own]
    absorbed = covariance @ link.mT
    inner = posterior(
        precision[..., :rest, :rest] - link @ absorbed,
        score[..., :rest] - _times(link, mean),
        later,
        single,
    )
    size = max(own, rest)
    means, covariances = _padded(inner.mean, size, 1), _padded(inner.covariance, size, 2)
    shared = absorbed @ inner.covariance
    means[..., :own] += mean - _times(absorbed, inner.mean)
    covariances[..., :own, :own] += covariance + shared @ absorbed.mT
    covariances[..., :own, :rest] -= shared
    covariances[..., :rest, :own] -= shared.mT

    log_weights = np.log(priors.chances) + fit / 2 + inner.log_evidence
    mixed = average(log_weights, means)
    within = np.einsum("...k,...kij->...ij", mixed.weights, covariances)
    return CoefPosterior(mixed.log_total, mixed.mean, within + mixed.spread().dense())


def _at_most_one_term(precision: Array, score: Array, priors: ScalePriors) -> CoefPosterior:
    ratios = priors.scales**2 * np.diagonal(precision, axis1=-2, axis2=-1)[..., None, :]
    variances = priors.scales**2 / (1 + ratios)
    means = variances * score[..., None, :]
    fit = (means * score[..., None, :] - np.log1p(ratios)) / 2
    peak = np.maximum(fit.max(axis=(-2, -1)), 0)
    weights = priors.chances * np.exp(fit - peak[..., None, None])
    total = weights.sum(axis=(-2, -1)) + (1 - priors.chances.sum()) * np.exp(-peak)
    weights /= total[..., None, None]
    mean = (weights * means).sum(axis=-2)
    covariance = -mean[..., :, None] * mean[..., None, :]
    np.einsum("...ii->...i", covariance)[...] += (weights * (variances + means**2)).sum(axis=-2)
    return CoefPosterior(np.log(total) + peak, mean, covariance)


def _times(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]


def _padded(values: Array, size: int, axes: int) -> Array:
    """Return a copy with zeros added, so that each of the last ``axes`` axes has this size."""
    padded = np.zeros((*values.shape[:-axes], *[size] * axes))
    padded[tuple(map(slice, values.shape))] = values
    return padded
