"""The Gaussian distributions that integration points are drawn from."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from repairkit.validation import Array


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
    """

    centre: Array
    axes: Array
    log_volume: float
    is_wide: NDArray[np.bool_]
    rows: list[int]
    log_scale: float

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.axes)

    def place(self, normals: Array) -> Array:
        """Map standard normal points, one in each column."""
        points = self.axes @ normals
        points += self.centre[:, None]
        return points

    def log_density(self, points: Array) -> Array:
        """Return the log density, less the standard normal's constant."""
        normals = self._inverse @ (points - self.centre[:, None])
        return -0.5 * squared_lengths(normals) - self.log_volume


def centred_proposal(scales: list[float], n_rows: int) -> Proposal:
    """Return the main proposal of a mixture: around typical data, and serving every figure."""
    widths = np.array(scales)
    log_volume = math.log(math.prod(scales))
    return Proposal(0 * widths, np.diag(widths), log_volume, widths > 1, list(range(n_rows)), 0.0)


def squared_lengths(points: Array) -> Array:
    """Return the squared length of each column."""
    lengths: Array = np.einsum("ij,ij->j", points, points)
    return lengths
