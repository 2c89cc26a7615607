"""The working posterior of the causal coefficient, from both the means and the variances.

It takes M − ĉ ~ N(h, se(M)² + se(ĉ)²) and V̂ − τ̂ ~ N(h² + ζ, se²), with h flat on [−R, R] and
ζ flat on [0, Δ].
"""

from typing import NamedTuple

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.validation import Values
from repairkit.variance.bias_density import BiasDensity

#: Draws integrated at a time, so that the quadrature's arrays stay in the processor's cache.
_CHUNK = 1024


class Moments(NamedTuple):
    """Posterior moments: floats for one data set, arrays for many draws.

    Attributes
    ----------
    mean, variance : float or ndarray
        μ and σ², of the causal coefficient θ.
    bias_mean, bias_variance : float or ndarray
        The same of the confounding bias h.
    size_variance : float or ndarray
        ν, the part of σ² that is doubt about the size of the bias and not about its sign.
    """

    mean: Values
    variance: Values
    bias_mean: Values
    bias_variance: Values
    size_variance: Values


def posterior_moments(evidence: Evidence) -> Moments:
    """Return the posterior moments. Rules that share the evidence share the work."""
    return evidence.shared(_integrate)


def _integrate(evidence: Evidence) -> Moments:
    contamination = evidence.require_variance_identity()
    h_max = np.inf if evidence.bounds.h_max is None else evidence.bounds.h_max
    observational_noise = evidence.observational_variance / evidence.m
    experimental_precision = evidence.k / evidence.experimental_variance
    observational_share = 1 / (1 + observational_noise * experimental_precision)
    contrast = evidence.experimental_coef - evidence.observational_coef
    inputs = np.array(
        [
            np.abs(contrast),
            experimental_precision * observational_share,
            evidence.variance_gap,
            evidence.variance_gap_se,
        ]
    ).reshape(4, -1)
    moments = np.zeros((3, inputs.shape[1]))
    for start in range(0, inputs.shape[1] if h_max else 0, _CHUNK):
        chunk = slice(start, start + _CHUNK)
        distance, precision, gap, gap_se = inputs[:, chunk]
        density = BiasDensity(distance, precision, gap, gap_se, h_max, contamination)
        moments[:, chunk] = density.moments()
    towards_contrast, bias_variance, size_variance = moments.reshape(3, *evidence.shape)
    # Without an experiment the two signs weigh the same, wherever M stands.
    bias_mean = towards_contrast * np.sign(contrast) * (evidence.k > 0)
    followed = contrast * (observational_noise * experimental_precision)
    return Moments(
        evidence.observational_coef + observational_share * (bias_mean + followed),
        observational_share * (observational_share * bias_variance + observational_noise),
        bias_mean,
        bias_variance,
        observational_share * (observational_share * size_variance + observational_noise),
    )
