"""The effects that an experiment tested, as plain arrays."""

from dataclasses import dataclass

from repairkit.model.noise import Noise
from repairkit.validation import Array


@dataclass(frozen=True, eq=False)
class Pairs:
    """A reference and an experimental estimate for each of d effects. Leading axes count draws.

    What the draws have in common has no such axis, so that work on it is done once.

    Attributes
    ----------
    reference, reference_se : ndarray of shape (..., d)
        b, and its sampling error.
    experiment : ndarray of shape (..., d)
        M.
    noise : Noise
        The errors of M.
    importance : ndarray of shape (d,)
        It sums to 1.
    features : ndarray of shape (count, d)
    """

    reference: Array
    reference_se: Array
    experiment: Array
    noise: Noise
    importance: Array
    features: Array
