"""The distributions that integration points are drawn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repairkit.validation import Array


def logistic(uniforms: Array) -> tuple[Array, Array]:
    """Return standard logistic points, one row per axis, and their joint density."""
    rest = 1 - uniforms
    density: Array = (uniforms * rest).prod(axis=0)
    return np.log(np.divide(uniforms, rest, out=rest), out=rest), density


@dataclass(eq=False)
class Proposal:
    """An affine image of independent logistic variables.

    Logistic tails outlast the Gaussian's, so weights stay bounded, and they fall smoothly to zero
    at the faces of the unit cube, which is what makes a lattice rule converge fast.

    Attributes
    ----------
    centre, axes : ndarray
        A point is ``centre + axes @ logistic``.
    rows : list of int
        The figures that it serves.
    log_scale : float
        The log density near its centre. Sums are kept in this unit, which may underflow.
    """

    centre: Array
    axes: Array
    rows: list[int]
    log_scale: float = 0.0

    @cached_property
    def volume(self) -> float:
        """The determinant of the map, in size."""
        return abs(float(np.linalg.det(self.axes)))

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.axes)

    def place(self, standard: Array) -> Array:
        """Map standard logistic points."""
        points = self.axes @ standard
        points += self.centre[:, None]
        return points

    def density(self, points: Array) -> Array:
        """Return the density at any points."""
        halves = (0.5 * self._inverse) @ (points - self.centre[:, None])
        with np.errstate(over="ignore"):
            product = np.cosh(halves, out=halves).prod(axis=0)
            density: Array = (0.25 ** len(halves) / self.volume) / (product * product)
        return density
