"""The patterns of bias that are entertained, and how likely each is beforehand.

Sizes are in typical standard errors. The constants were set on the tuning biases of
benchmarks/many_effects, and none depends on the experiment's estimates.
"""

import numpy as np

from repairkit.inference.jacobian import join_rows
from repairkit.validation import Array

#: The scatter of the biases around their trend, and its relative chance.
_SCATTERS = {0.0: 5.0, 0.25: 2.0, 0.5: 1.5, 0.75: 1.2, 1.1: 1.0, 1.6: 1.0, 2.4: 1.0, 4.0: 1.0}
#: Three more reach up to twice the size of the references, or to this if that is more.
_WIDEST = 64.0
_WIDE_STEPS, _WIDE_CHANCE = np.array([0.25, 0.6, 1.0]), 0.7
#: Scatters in proportion to each effect's own standard error. Without them, precise effects that
#: show no bias would vouch for imprecise ones.
_OWN_SCATTERS = {0.7: 0.7, 1.5: 0.7}

#: Which of the shift, the slope and the features are in the trend, and how large, with its chance.
_TRENDS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [20, 4, 20]], dtype=float)
_TREND_CHANCES = np.array([4, 1, 1, 1, 0.3])
_FEATURE_TRENDS = np.array([[1, 0, 1], [1, 1, 1], [1, 1, 0.3]])
_FEATURE_CHANCES = np.array([1, 1, 0.5])
#: A shift is about this large, or this share of the references' size. A slope is about this large.
_SHIFT, _SHIFT_SHARE, _SLOPE = 2.0, 0.5, 0.7

#: The chance of Gaussian scatter, of outliers from zero, of outliers from a trend, and of no
#: pattern at all.
FAMILY_CHANCES = (0.7, 0.15, 0.1, 0.05)


def scatter_prior(noise: Array, reference_size: Array) -> tuple[Array, Array, Array]:
    """Return the variances of the scatter (..., K, d), their K chances, and the widest."""
    widest = np.maximum(_WIDEST, 2 * reference_size)[..., None]
    largest, flat = max(_SCATTERS), np.ones(noise.shape[-1])
    wide = largest * (widest / largest) ** _WIDE_STEPS
    scatters = join_rows(
        np.square([*_SCATTERS])[:, None] * flat,
        wide[..., None] ** 2 * flat,
        np.square([*_OWN_SCATTERS])[:, None] * noise[..., None, :],
    )
    chances = np.r_[
        [*_SCATTERS.values()], [_WIDE_CHANCE] * len(_WIDE_STEPS), [*_OWN_SCATTERS.values()]
    ]
    return scatters, chances / chances.sum(), widest**2


def trend_prior(reference_size: Array, features: int) -> tuple[Array, Array, Array]:
    """Return a typical size for each term (..., p), S multiples of them (S, p), and S chances.

    The terms are the shift, the slope on the reference, and the standardised features.
    """
    trends, chances = _TRENDS, _TREND_CHANCES
    if features:
        trends, chances = np.r_[trends, _FEATURE_TRENDS], np.r_[chances, _FEATURE_CHANCES]
    shift = np.hypot(_SHIFT, _SHIFT_SHARE * reference_size)
    each_feature = [shift / np.sqrt(features) for _ in range(features)]
    sizes = np.stack([shift, np.full_like(shift, _SLOPE), *each_feature], axis=-1)
    return sizes, trends.repeat([1, 1, features], axis=-1), chances / chances.sum()
