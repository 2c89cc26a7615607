"""Bend a lattice's axes, so that its points crowd where the weighted losses are large.

A jump's error is in proportion to the weight of the points beside it. The idea is Lepage's VEGAS
(1978), but the map is smooth, since a lattice feels every step in a density.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from repairkit.validation import Array

# The constants were set on the cells of `benchmarks.risk` that need the most points.
#: The map is linear between these normal scores, which reach past any lattice's.
_REACH, _STEP = 5.0, 1 / 32
_KNOTS = np.arange(-_REACH, _REACH + _STEP / 2, _STEP)
_NORMAL_MASS = np.diff(special.ndtr(_KNOTS))
#: This share of the points follows the losses. The rest stay normal, for the other figures.
_SHARE = 0.6
#: A power above 1 favours the edge of an event, where the losses are heaviest and the jump is.
_POWER = 1.5
#: Smooths the losses over about this many standard deviations, with exponential tails.
_WIDTH = 0.25
_KERNEL = np.exp(-2 * np.hypot(1, np.arange(-80, 81) * _STEP / _WIDTH))
#: An axis is bent only if the typical loss then gets this many times as many points.
_WORTHWHILE = 1.2


@dataclass(frozen=True, eq=False)
class Bend:
    """An increasing, piecewise linear map of one axis."""

    axis: int
    intercepts: Array
    slopes: Array
    log_slopes: Array

    @classmethod
    def towards(cls, axis: int, masses: Array) -> Self:
        """Return the map that takes a normal score to one with these masses between the knots."""
        below = np.concatenate([[0], np.cumsum(masses)])
        scores = special.ndtri(np.clip(below / below[-1], 1e-12, 1 - 1e-12))
        images = np.interp(_KNOTS, scores, _KNOTS)
        slopes = np.diff(images) / _STEP
        return cls(axis, images[:-1] - slopes * _KNOTS[:-1], slopes, np.log(slopes))

    def apply(self, normals: Array, log_weights: Array) -> None:
        """Move the points and correct their weights, both in place."""
        scores = normals[self.axis]
        pieces = _piece(scores)
        scores *= self.slopes.take(pieces)
        scores += self.intercepts.take(pieces)
        log_weights += self.log_slopes.take(pieces)


def _piece(scores: Array) -> NDArray[np.intp]:
    return (scores * (1 / _STEP) + _REACH / _STEP).astype(np.intp)


def fit_bends(normals: Array, terms: Array) -> list[Bend]:
    """Return the bends that are worthwhile, given normal points and their weighted losses."""
    heights, bends = (terms / terms.max()) ** _POWER, []
    for axis, scores in enumerate(normals):
        found = np.bincount(_piece(scores), heights, len(_NORMAL_MASS))
        smooth = np.convolve(found, _KERNEL, "same")
        masses = _SHARE / smooth.sum() * smooth + (1 - _SHARE) * _NORMAL_MASS
        if found @ np.log(masses / _NORMAL_MASS) > np.log(_WORTHWHILE) * found.sum():
            bends.append(Bend.towards(axis, masses))
    return bends
