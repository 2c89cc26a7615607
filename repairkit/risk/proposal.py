"""The distributions that integration points are drawn from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from repairkit.risk.crowding import Bend
from repairkit.validation import Array

#: The fewest independent estimates whose spread is a steady error: Student's factor is then 1.2.
REPLICATES = 8
#: Each replicate has its own width. With one width, a jump along an axis leaves only two possible
#: estimates, and the replicates often agree by chance.
_STRETCH = np.linspace(-0.06, 0.06, REPLICATES)
#: Long tails stretch a point at radius r by exp(r²/2 over this): by a third at r = 3. A judgement.
_TAIL_START = 14.0


@dataclass(eq=False)
class Proposal:
    """An affine image of independent standard normals.

    Attributes
    ----------
    centre, axes : ndarray
        A point is ``centre + axes @ normals``.
    log_volume : float
        The logarithm of the size of the determinant of ``axes``.
    is_wide : ndarray of bool
        For each axis, whether it is wider than the true density.
    rows : list of int
        The figures that it serves.
    log_scale : float
        The log density near its centre. Sums are kept relative to it, so they cannot underflow.
    has_long_tails : bool
        Whether far points are pushed further out, to cover an event of unknown shape.
    is_centred : bool
        Whether it is the main proposal, whose centre is 0 and whose ``axes`` are diagonal.
    """

    centre: Array
    axes: Array
    log_volume: float
    is_wide: NDArray[np.bool_]
    rows: list[int]
    log_scale: float
    has_long_tails: bool = False
    is_centred: bool = False

    @cached_property
    def _inverse(self) -> Array:
        if self.has_long_tails:
            return np.asarray(np.linalg.inv(self.axes), dtype=float)
        # Only a fit makes axes that are not at right angles.
        return (self.axes / squared_lengths(self.axes)).T

    @cached_property
    def _stretch(self) -> Array:
        return 1 + self.is_wide[:, None] * _STRETCH

    @cached_property
    def _scales(self) -> Array:
        return (self._stretch * self.axes.diagonal()[:, None])[:, :, None]

    def volumes(self) -> Array:
        """Return the factor by which each replicate's map enlarges volumes."""
        volumes: Array = self._stretch.prod(axis=0) * math.exp(self.log_volume)
        return volumes

    def place(self, normals: Array, bends: Sequence[Bend] = ()) -> tuple[Array, Array]:
        """Map standard normals of shape (n_axes, replicates, size), which it overwrites.

        Returns the points, one in each column, and minus their log density, up to `volumes`.
        """
        flat = normals.reshape(len(normals), -1)
        log_weight = squared_lengths(flat)
        log_weight *= 0.5
        for bend in bends:
            bend.apply(flat, log_weight)
        if self.has_long_tails:
            log_push = squared_lengths(flat) * (0.5 / _TAIL_START)
            flat *= np.exp(log_push)
            log_weight += len(flat) * log_push + np.log1p(2 * log_push)
        if self.is_centred:
            normals *= self._scales
            return flat, log_weight
        normals *= self._stretch[:, :, None]
        points: Array = self.axes @ flat
        points += self.centre[:, None]
        return points, log_weight

    def covers(self, point: Array) -> bool:
        """Return whether a point lies within one standard deviation of the centre."""
        return math.hypot(*self._inverse @ (point - self.centre)) < 1

    def rough_log_density(self, points: Array) -> Array:
        """Return about its log density, by which overlapping proposals divide a point's loss."""
        lengths = squared_lengths(self._inverse @ (points - self.centre[:, None]))
        if self.has_long_tails:
            lengths = _TAIL_START * np.log1p(lengths / _TAIL_START)
        return -0.5 * lengths - self.log_volume


@lru_cache(maxsize=64)
def centred_proposal(scales: tuple[float, ...], n_rows: int) -> Proposal:
    """Return the main proposal of a mixture: around typical data, and serving every figure."""
    widths, rows = np.array(scales), list(range(n_rows))
    log_volume = math.log(math.prod(scales))
    return Proposal(0 * widths, np.diag(widths), log_volume, widths > 1, rows, 0.0, is_centred=True)


_ones = cache(np.ones)


def squared_lengths(points: Array) -> Array:
    """Return the squared length of each column."""
    lengths: Array = _ones(len(points)) @ (points * points)
    return lengths
