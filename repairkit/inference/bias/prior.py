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

#: The size of the shift, the slope, the features and the bend in each trend, and its chance.
_TRENDS = {
    (0, 0, 0, 0): 3.5,
    (1, 0, 0, 0): 1.2,
    (0, 1, 0, 0): 1.2,
    (1, 1, 0, 0): 0.9,
    (1, 1, 0, 0.4): 0.5,
    (30, 4, 30, 0): 0.2,
}
_FEATURE_TRENDS = {(1, 0, 1, 0): 1.0, (1, 1, 1, 0): 1.0, (1, 1, 0.3, 0): 0.5}
#: A shift is about this large, or this share of the references' size. A slope is about this large.
_SHIFT, _SHIFT_SHARE, _SLOPE = 2.0, 0.3, 0.7

#: The chance of Gaussian scatter, of outliers from zero, of outliers from a trend, and of no
#: pattern at all.
FAMILY_CHANCES = (0.65, 0.17, 0.15, 0.03)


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

    The terms are those of `Terms`.
    """
    trends = _TRENDS | _FEATURE_TRENDS if features else _TRENDS
    shift = np.hypot(_SHIFT, _SHIFT_SHARE * reference_size)
    each_feature = [shift / np.sqrt(features) for _ in range(features)]
    sizes = np.stack([shift, np.full_like(shift, _SLOPE), *each_feature, shift], axis=-1)
    chances = np.array([*trends.values()])
    return sizes, np.repeat([*trends], [1, 1, features, 1], axis=-1), chances / chances.sum()
