"""The terms in which a bias may have a trend."""

import numpy as np

from repairkit.inference.jacobian import join_rows
from repairkit.model.pairs import Pairs
from repairkit.validation import Array

#: Values that differ by less than this share of their size are all one value.
_ROUNDING = 1e-12


class Terms:
    """A shift, a slope on the reference, the features, and a bend in the reference.

    The features and the bend are standardised on the tested effects. The bend is a hyperbola,
    which goes straight on past them, where a parabola would run away.
    """

    SHIFT, SLOPE, FEATURES, BEND = 0, 1, slice(2, -1), -1

    def __init__(self, pairs: Pairs, unit: Array) -> None:
        self._unit = unit
        self._reference = _Standardiser(pairs.reference)
        self._features = _Standardiser(pairs.features)
        self._bend = _Standardiser(np.hypot(1, self._reference(pairs.reference)))

    def __call__(self, reference: Array, features: Array) -> Array:
        """Return the terms of any effects, with shape (..., p, d)."""
        scaled = (reference / self._unit)[..., None, :]
        bend = self._bend(np.hypot(1, self._reference(reference)))[..., None, :]
        return join_rows(np.ones_like(scaled), scaled, self._features(features), bend)


class _Standardiser:
    def __init__(self, seen: Array) -> None:
        self._mean = seen.mean(axis=-1, keepdims=True)
        spread = seen.std(axis=-1, keepdims=True)
        self._spread = np.where(spread > _ROUNDING * np.abs(self._mean), spread, np.inf)

    def __call__(self, values: Array) -> Array:
        return np.asarray((values - self._mean) / self._spread)
