"""The distributions that integration points are drawn from."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from repairkit.validation import Array

#: Long tails stretch a point by exp(r²/2 over this).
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
        Whether each axis is wider than the density, and does not just match it.
    rows : list of int
        The figures that it serves.
    log_scale : float
        The log density near its centre. Sums are kept in this unit, which may underflow.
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
        return np.asarray(np.linalg.inv(self.axes), dtype=float)

    def place(self, normals: Array, stretch: Array) -> tuple[Array, Array]:
        """Map standard normals of shape (n_axes, replicates, size), which it overwrites.

        Returns the points, one in each column, and minus their log density, up to the volume and
        the replicate's ``stretch`` of each axis.
        """
        flat = normals.reshape(len(normals), -1)
        surprise = squared_lengths(flat)
        surprise *= 0.5
        if self.has_long_tails:
            log_push = surprise / _TAIL_START
            flat *= np.exp(log_push)
            surprise += len(flat) * log_push + np.log1p(2 * log_push)
        if self.is_centred:
            normals *= (stretch * self.axes.diagonal()[:, None])[:, :, None]
            return flat, surprise
        normals *= stretch[:, :, None]
        points: Array = self.axes @ flat
        points += self.centre[:, None]
        return points, surprise

    def covers(self, point: Array) -> bool:
        """Return whether a point lies within one standard deviation of the centre."""
        return math.hypot(*self._inverse @ (point - self.centre)) < 1

    def claim(self, points: Array) -> Array:
        """Return the log of its claim on each point, which is about its density there."""
        lengths = squared_lengths(self._inverse @ (points - self.centre[:, None]))
        if self.has_long_tails:
            lengths = _TAIL_START * np.log1p(lengths / _TAIL_START)
        return -0.5 * lengths - self.log_volume


def centred_proposal(scales: list[float], n_rows: int) -> Proposal:
    """Return the main proposal of a mixture: around typical data, and serving every figure."""
    widths = np.array(scales)
    log_volume = math.log(math.prod(scales))
    return Proposal(
        0 * widths,
        np.diag(widths),
        log_volume,
        widths > 1,
        list(range(n_rows)),
        0.0,
        is_centred=True,
    )


_ones = cache(np.ones)


def squared_lengths(points: Array) -> Array:
    """Return the squared length of each column."""
    lengths: Array = _ones(len(points)) @ (points * points)
    return lengths
